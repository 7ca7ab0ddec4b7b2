package effects_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func pawlBinary(t *testing.T) []byte {
	t.Helper()
	program, err := os.ReadFile(rigtest.Pawl(t))
	rigtest.Must(t, err)
	return program
}

func TestEveryHookPoint(t *testing.T) {
	plan := "[[effect]]\nname = 'write'\nclass = 'repeat'\non = 'install'\n" +
		`run = ['dd', 'if=${RAUC_IMAGE_NAME}', 'of=${RAUC_SLOT_DEVICE}', 'conv=notrunc,swab']` + "\n"
	for point, value := range map[string]string{
		"install-check": "RAUC_MF_VERSION", "pre-install": "RAUC_SLOT_NAME", "install": "RAUC_SLOT_NAME", "post-install": "RAUC_SLOT_BOOTNAME",
	} {
		plan += fmt.Sprintf("[[effect]]\nname = %[1]q\nclass = 'check'\non = %[1]q\nrun = ['sh', '-c', 'echo $0 $1 >>$BOARD/points', %[1]q, '${%[2]s}']\n", point, value)
	}
	plan += entry("e", "query", "slot")
	for name, shim := range map[string]string{"its own binary": "", "a shim": `exec %s hook "$@"`, "a shim that stays": `%s hook "$@" || exit`} {
		t.Run(name, func(t *testing.T) {
			d, bundle := provisioned(t, rig.Options{}), describe(t, plan)
			bundle.Gated, bundle.Hook = false, pawlBinary(t)
			if shim != "" {
				bundle.Hook = fmt.Appendf(nil, "#!/bin/sh\n"+shim+"\n", rigtest.Pawl(t))
			}
			bundle.Images = []rig.Image{
				{Class: "rootfs", Hooks: []string{"pre-install", "post-install"}},
				{Class: "appfs", Content: "abcdef", Hooks: []string{"install"}},
			}
			d.installs(rigtest.Build(t, bundle).Path)
			if got, want := d.read("points"), "install-check 2.0\npre-install rootfs.1\npost-install B\ninstall appfs.1\n"; got != want {
				t.Errorf("the effects ran as:\n%swant:\n%s", got, want)
			}
			if content, err := d.SlotContent(rig.AppfsB); content != "badcfe" {
				t.Errorf("the install hook left %q, %v", content, err)
			}
			d.acted("e", 1)
		})
	}
}

func TestABundleForOtherHardware(t *testing.T) {
	d, bundle := provisioned(t, rig.Options{}), describe(t, entry("e", "hold", "device"))
	bundle.Compatible = "other-board"
	d.refuses(rigtest.Build(t, bundle).Path, `the bundle is for compatible "other-board"`)
	d.acted("e", 0)
	bundle.Files["effects.toml"] = fmt.Sprintf("accept_compatible = [%q]\n%s", rig.Compatible, bundle.Files["effects.toml"])
	d.installs(rigtest.Build(t, bundle).Path)
	d.acted("e", 1)
}

func TestAMistakeInThePlanReachesRAUCsClient(t *testing.T) {
	d := provisioned(t, rig.Options{})
	d.refuses(build(t, entry("e", "hold", "device")+entry("f", "hold", "boot")), "effects.toml:14: effect.once_per")
	d.acted("e", 0)
	if content, err := d.SlotContent(rig.RootfsB); content != "factory" || !d.logged("bad-plan") {
		t.Errorf("the fallback slot holds %q, %v; the log has %s", content, err, d.pawl("log"))
	}
}

// Nothing but bundles ever reaches this device, and nothing but RAUC's error leaves it.
func TestADeviceInTheField(t *testing.T) {
	d := newDevice(t, rig.Options{})
	d.configure("allow_volatile_state = true")
	d.write("serial-number", "SN-0042\x00")
	where := fmt.Sprintf("state_dir = %q\ndevice_id_file = %q\n", d.Path("data/pawl"), d.Path("serial-number"))
	valve := entry("valve", "query", "device")
	d.refuses(build(t, where+valve), "missing")
	if d.exists("data") {
		t.Fatal("a plan without create_ledger made state")
	}

	t.Log("The first use makes the ledger. If that is lost, the target's memory prevents a repeat.")
	first := build(t, where+"create_ledger = true\n"+valve)
	d.installs(first)
	rigtest.Must(t, os.RemoveAll(d.Path("data")))
	d.installs(first)
	d.acted("valve", 1)

	t.Log("A later release leaves an effect unresolved, and the next bundle carries the verdict.")
	plan := where + valve + entry("e", "hold", "release")
	rigtest.Must(t, d.FailAt(beforeAct))
	later := release(t, "3.0", plan)
	d.refuses(later, "code 13")
	said := fmt.Sprint(d.InstallByHand(later))
	quoted := regexp.MustCompile(`resolve (\w+) .*(ledger = "\w+") and (dispatch = \d+)`).FindStringSubmatch(said)
	if quoted == nil {
		t.Fatalf("RAUC said: %s", said)
	}
	resolved := release(t, "3.0", plan+fmt.Sprintf("[[resolution]]\nkey = %q\n%s\n%s\nverdict = 'not-done'\nby = 'support'\nreason = 'counted'\n", quoted[1], quoted[2], quoted[3]))
	d.installs(resolved)
	d.installs(resolved)
	d.acted("e", 1)
}

func TestALedgerInsideTheSlotIsRefused(t *testing.T) {
	d := newDevice(t, rig.Options{Ext4: true})
	d.configure("")
	d.write("serial-number", "SN-0042\n")
	bundle := describe(t, fmt.Sprintf("create_ledger = true\nstate_dir = %q\ndevice_id_file = %q\n%s",
		d.Path("mnt/rootfs.1/var/lib/pawl"), d.Path("serial-number"), entry("e", "query", "device")))
	bundle.InstallCheck, bundle.Images = false, []rig.Image{{Class: "rootfs", Files: map[string]string{}, Hooks: []string{"post-install"}}}
	d.refuses(rigtest.Build(t, bundle).Path, "code 15")
	d.acted("e", 0)
	if !strings.Contains(d.Log(), "inside the RAUC slot") {
		t.Error("the hook did not name the cause")
	}
}
