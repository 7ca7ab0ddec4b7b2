package rauc_test

import (
	"fmt"
	"strings"
	"testing"

	"pawl/internal/rauc/simulated"
	"pawl/internal/wire/slot"
	"pawl/test/rig"
)

// written is a slot's status, version, count of installs, and whether it has a digest.
func written(snapshot slot.Snapshot, name slot.Name) string {
	found := snapshot.Find(name)
	return fmt.Sprintf("%s v%s #%d %t", found.Status, found.Version, found.Installs, found.Image != "")
}

const (
	okV1      = "ok v1 #1 true"
	okV2      = "ok v2 #2 true"
	pendingV1 = "pending v1 #1 false"
	onlyA     = "primary rootfs.0, good A"
	bothB     = "primary rootfs.1, good AB"
)

// Side B holds version 1 and is primary when the install of version 2 is killed.
func TestWhatAKillLeaves(t *testing.T) {
	t.Parallel()
	for point, want := range map[rig.Point]struct{ rootfs, appfs, boot, content string }{
		rig.BeforeFirstImage: {okV1, okV1, bothB, "rootfs 1"},
		rig.MidWrite:         {pendingV1, okV1, onlyA, rig.HalfWritten},
		rig.InFirstHook:      {pendingV1, okV1, onlyA, "rootfs 2"},
		rig.InSecondHook:     {okV2, pendingV1, onlyA, "rootfs 2"},
		rig.BeforeActivation: {okV2, okV2, onlyA, "rootfs 2"},
		rig.AfterActivation:  {okV2, okV2, bothB, "rootfs 2"},
	} {
		t.Run(string(point), func(t *testing.T) {
			onEach(t, setup{}, func(t *testing.T, d device) {
				d.install(d.release("1"))
				wait, _ := d.holdAt(point)
				transaction := d.start(d.release("2"))
				wait()
				d.do(restart)

				after := d.idle()
				slots := want.rootfs + ", " + want.appfs
				if !d.atLeast(11) {
					slots = strings.ReplaceAll(slots, pendingV1, okV1)
				}
				same(t, "slots", written(after, rig.RootfsB)+", "+written(after, rig.AppfsB), slots)
				same(t, "bootloader", bootState(after), want.boot)
				same(t, "content", d.content(rig.RootfsB), want.content)
				activations := uint32(1)
				if want.rootfs == okV2 && d.atLeast(11) {
					activations = 0 // A finished write hides them until the next.
				}
				same(t, "activations", after.Find(rig.RootfsB).Activations, activations)
				if completion, heard := d.Completion(transaction); heard || after.LastError != "" {
					t.Errorf("a killed install left %+v and LastError %q", completion, after.LastError)
				}
			})
		})
	}
}

func TestFailedHookLeavesTheTargetBad(t *testing.T) {
	onEach(t, setup{}, func(t *testing.T, d device) {
		d.install(d.release("1"))
		d.failAt(rig.InFirstHook)
		after := d.installFails(d.release("2"), "Failed updating slot rootfs.1")
		atOnce, restarted := "failed v2 #2 true", "failed v2 #2 true"
		if !d.atLeast(11) {
			atOnce, restarted = "pending v1 #1 true", okV1
		}
		same(t, "rootfs", written(after, rig.RootfsB), atOnce)
		same(t, "bootloader", bootState(after), onlyA)
		d.do(restart)
		same(t, "rootfs after a restart", written(d.idle(), rig.RootfsB), restarted)
	})
}

func TestEmptiedStatusFileReadsAsNeverInstalled(t *testing.T) {
	onEach(t, setup{}, func(t *testing.T, d device) {
		d.install(d.release("1"))
		d.do(emptyStatusFile)
		d.do(reboot)
		after := d.idle()
		same(t, "booted", after.Booted().Name, rig.RootfsB)
		same(t, "rootfs", written(after, rig.RootfsB), " v #0 false")
	})
}

func TestSkippedImageRunsNoHook(t *testing.T) {
	onEach(t, setup{skipSame: true}, func(t *testing.T, d device) {
		images := []simulated.Image{{Class: "rootfs", Content: "unchanged", Hooks: []string{"post-install"}}}
		first, _ := d.build(simulated.Bundle{Version: "1", Images: images})
		second, _ := d.build(simulated.Bundle{Version: "2", Images: images, Files: hook("exit 1")})
		d.install(first)
		after, want := d.install(second), okV1
		if d.atLeast(11) {
			want = okV2
		}
		same(t, "rootfs", written(after, rig.RootfsB), want)
		same(t, "activations", after.Find(rig.RootfsB).Activations, 2)
	})
}

func TestChildOnlyBundleLeavesTheBootloaderAlone(t *testing.T) {
	onEach(t, setup{}, func(t *testing.T, d device) {
		path, _ := d.build(simulated.Bundle{Version: "1", Images: []simulated.Image{{Class: "appfs"}}})
		after := d.install(path)
		same(t, "appfs", written(after, rig.AppfsB), okV1)
		same(t, "bootloader", bootState(after), "primary rootfs.0, good AB")
	})
}
