package rig_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func TestInstallRebootAndFallBack(t *testing.T) {
	t.Parallel()
	board := rigtest.NewBoard(t, rig.Options{})
	firstBoot := read(t, board.BootIDFile())
	rigtest.Must(t, board.InstallByHand(rigtest.Build(t, rig.Bundle{Version: "2"}).Path))
	if content, err := board.SlotContent(rig.AppfsB); content != "appfs 2" || board.InstallsStarted() != 1 {
		t.Fatalf("after %d installs, appfs B holds %q (%v)", board.InstallsStarted(), content, err)
	}

	rigtest.Must(t, board.Reboot())
	if board.Booted() != rig.RootfsB || read(t, board.BootIDFile()) == firstBoot {
		t.Fatalf("booted %s with boot id %s", board.Booted(), firstBoot)
	}
	rigtest.Must(t, board.FallBack())
	loader, err := board.Bootloader()
	rigtest.Must(t, err)
	if board.Booted() != rig.RootfsA || loader.Primary != rig.RootfsA || loader.Good(rig.RootfsB) {
		t.Fatalf("booted %s with %+v", board.Booted(), loader)
	}
}

func TestHookOutlivesTheServiceButNotThePower(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	finished := filepath.Join(dir, "finished")
	board := rigtest.NewBoard(t, rig.Options{Env: []string{"FINISHED=" + finished}})
	bundle := rigtest.Build(t, rig.Bundle{Hook: []byte("#!/bin/sh\n\"$RIG_GATE\" mine && echo $1 >>\"$FINISHED\"\n")})
	hold := rigtest.HoldAt(t, board, "mine")
	install, err := board.Start(exec.Command(rig.Program(), "install", bundle.Path))
	rigtest.Must(t, err)
	rigtest.Must(t, hold.Wait())
	board.KillService()
	rigtest.Must(t, hold.Release())
	rigtest.Eventually(t, "the orphan to finish", func() bool {
		content, _ := os.ReadFile(finished)
		return string(content) == "slot-post-install\n"
	})

	if strings.Contains(read(t, "/proc/self/mounts"), board.Path("mnt")) {
		t.Error("the bundle's mount is visible outside the board")
	}
	sleeper, err := board.Start(exec.Command("sleep", "1000"))
	rigtest.Must(t, err)
	board.PowerCut()
	<-install.Done()
	if sleeper.Wait() == nil {
		t.Error("a process ended well in a power cut")
	}
}

func TestGatedHookDoesItsWorkBeforeTheInstallFails(t *testing.T) {
	t.Parallel()
	board := rigtest.NewBoard(t, rig.Options{Ext4: true})
	bundle := rigtest.Build(t, rig.Bundle{
		Images: []rig.Image{{Class: "rootfs", Files: map[string]string{"etc/release": "2"}, Hooks: []string{"post-install"}}},
		Hook:   []byte("#!/bin/sh\necho worked; cp \"$RAUC_BUNDLE_MOUNT_POINT/key\" \"$RAUC_SLOT_MOUNT_POINT/etc\"\n"), Gated: true,
		Files: map[string]string{"key": "secret"},
	})
	rigtest.Must(t, board.FailAt(rig.InFirstHook))
	if err := board.InstallByHand(bundle.Path); err == nil || !strings.Contains(board.Log(), "worked") {
		t.Fatalf("the first install gave %v", err)
	}
	rigtest.Must(t, board.InstallByHand(bundle.Path))
	for path, want := range map[string]string{"/etc/release": "2", "/etc/key": "secret"} {
		if got, err := board.SlotFile(rig.RootfsB, path); got != want {
			t.Errorf("%s holds %q (%v), want %q", path, got, err, want)
		}
	}
}

func TestKillMidWriteSpoilsTheSlot(t *testing.T) {
	t.Parallel()
	board := rigtest.NewBoard(t, rig.Options{})
	hold := rigtest.HoldAt(t, board, rig.MidWrite)
	_, err := board.Start(exec.Command(rig.Program(), "install", rigtest.Build(t, rig.Bundle{}).Path))
	rigtest.Must(t, err)
	rigtest.Must(t, hold.Wait())
	rigtest.Must(t, board.RestartService())
	if content, err := board.SlotContent(rig.RootfsB); content != rig.HalfWritten {
		t.Errorf("rootfs B holds %q (%v)", content, err)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	rigtest.Must(t, err)
	return string(content)
}
