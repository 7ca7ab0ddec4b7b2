package rauc_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pawl/internal/rauc/simulated"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func hook(body string) map[string][]byte {
	return map[string][]byte{simulated.HookFile: []byte("#!/bin/sh\n" + body + "\n")}
}

func containsAll(text string, parts ...string) bool {
	return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(text, part) })
}

func TestHooksGetTheirArgumentAndEnvironment(t *testing.T) {
	onEach(t, setup{variant: "big"}, func(t *testing.T, d device) {
		log := filepath.Join(t.TempDir(), "log")
		path, manifest := d.build(simulated.Bundle{
			Version: "2", InstallCheck: true,
			Images: []simulated.Image{
				{Class: "rootfs", Hooks: []string{"pre-install", "post-install"}},
				{Class: "appfs", Absent: true, Hooks: []string{"install"}},
			},
			Files: hook(`echo $1 $RAUC_SYSTEM_COMPATIBLE $RAUC_SYSTEM_VARIANT $RAUC_MF_COMPATIBLE $RAUC_MF_VERSION $RAUC_TRANSACTION_ID \
				$RAUC_SLOT_NAME $RAUC_SLOT_STATE $RAUC_SLOT_CLASS $RAUC_SLOT_TYPE $RAUC_SLOT_BOOTNAME $RAUC_SLOT_PARENT \
				${RAUC_IMAGE_NAME#"$RAUC_MOUNT_PREFIX"} $RAUC_IMAGE_CLASS ${RAUC_IMAGE_DIGEST:-$RAUC_IMAGE_SIZE} ${RAUC_BUNDLE_MOUNT_POINT#"$RAUC_MOUNT_PREFIX"} \
				$(grep ^version= "$RAUC_MOUNT_PREFIX/bundle/manifest.raucm") >>'` + log + `'`),
		})
		d.install(path)
		got, err := os.ReadFile(log)
		rigtest.Must(t, err)
		rootfs := " pawl-rig big rootfs.1 inactive rootfs raw B /bundle/rootfs.img rootfs " + string(manifest.Images[0].Digest) + " /bundle version=2\n"
		same(t, "calls", string(got), "install-check pawl-rig big pawl-rig 2 version=2\n"+
			"slot-pre-install"+rootfs+"slot-post-install"+rootfs+
			"slot-install pawl-rig big appfs.1 inactive appfs raw B rootfs.1 appfs -1 /bundle version=2\n")
	})
}

func TestInstallCheckReplacesTheCompatibleCheck(t *testing.T) {
	onEach(t, setup{}, func(t *testing.T, d device) {
		foreign, _ := d.build(simulated.Bundle{Compatible: "toaster"})
		d.installFails(foreign, "Compatible mismatch")
		rejected, _ := d.build(simulated.Bundle{InstallCheck: true, Files: hook("echo first >&2; echo last >&2; exit 10")})
		after := d.installFails(rejected, "Bundle rejected: Hook returned: ")
		same(t, "the quoted line", strings.HasSuffix(strings.ReplaceAll(after.LastError, "'", ""), ": last"), true)
		same(t, "bootloader", bootState(after), "primary rootfs.0, good AB")
		waved, _ := d.build(simulated.Bundle{Compatible: "toaster", InstallCheck: true})
		d.install(waved)
	})
}

func TestPreInstallHandlerSeesTheTransactionAndCanRefuse(t *testing.T) {
	// The handler passes only the transaction that ends in 0.
	onEach(t, setup{preInstall: `case $RAUC_TRANSACTION_ID in *0) ;; *) exit 3 ;; esac`}, func(t *testing.T, d device) {
		request := requestFor(d.release("2"))
		for _, last := range []string{"1", "0"} {
			request.Transaction = request.Transaction[:35] + last
			rigtest.Must(t, d.Install(t.Context(), request))
			completion, _ := d.finish(request.Transaction)
			passes := last == "0" && d.atLeast(11)
			if completion.Succeeded != passes || (d.content(rig.RootfsB) != "factory") != passes || !passes && !containsAll(completion.Error, "Pre-install handler error") {
				t.Errorf("transaction …%s ended in %+v", last, completion)
			}
		}
	})
}

func TestFailedPostInstallHandlerLeavesTheNewSlotPrimary(t *testing.T) {
	onEach(t, setup{postInstall: "exit 1"}, func(t *testing.T, d device) {
		same(t, "bootloader", bootState(d.installFails(d.release("2"), "Post-install handler error")), bothB)
	})
}
