package rig_test

import (
	"errors"
	"os/exec"
	"testing"

	"pawl/internal/wire/slot"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

func onEachBackend(t *testing.T, options rig.Options, test func(*testing.T, rig.Backend, *rig.Board)) {
	t.Parallel()
	for _, backend := range rig.Backends {
		t.Run(string(backend), func(t *testing.T) {
			t.Parallel()
			options := options
			options.Backend = backend
			test(t, backend, rigtest.NewBoard(t, options))
		})
	}
}

func TestCutDuringAnInstallFromAnUnmarkedSlot(t *testing.T) {
	onEachBackend(t, rig.Options{}, func(t *testing.T, backend rig.Backend, board *rig.Board) {
		hold := rigtest.HoldAt(t, board, rig.MidWrite)
		_, err := board.Start(exec.Command(rig.Program(), "install", rigtest.Build(t, rig.Bundle{}).Path))
		rigtest.Must(t, errors.Join(err, hold.Wait()))
		board.PowerCut()
		if err := board.Reboot(); backend == rig.GRUB && !errors.Is(err, rig.ErrNothingBoots) {
			t.Errorf("a slot that has had its try booted with %v", err)
		} else if backend != rig.GRUB && board.Booted() != rig.RootfsA {
			t.Errorf("booted %q with %v", board.Booted(), err)
		}
	})
}

func TestInstallFromEachKindOfRescueSystem(t *testing.T) {
	for name, rescue := range map[string]struct {
		slot rig.RescueSlot
		boot slot.Name
	}{"bootname": {rig.RescueWithBootname, rig.Rescue}, "no bootname": {rig.RescueWithoutBootname, rig.Rescue}, "external": {"", rig.External}} {
		t.Run(name, func(t *testing.T) {
			onEachBackend(t, rig.Options{Rescue: rescue.slot, ThirdSide: true}, func(t *testing.T, _ rig.Backend, board *rig.Board) {
				rigtest.Must(t, board.BootInto(rescue.boot))
				rigtest.Must(t, board.InstallByHand(rigtest.Build(t, rig.Bundle{Version: "2"}).Path))
				rigtest.Must(t, board.Reboot())
				if content, err := board.SlotContent(board.Booted()); content != "rootfs 2" {
					t.Errorf("booted %s, which holds %q (%v)", board.Booted(), content, err)
				}
			})
		})
	}
}
