package storage_test

import (
	"strings"
	"testing"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// These bootloaders give one try, so the device stays up in the slot that it has left.
func TestASlotThatWasLeftIsNotConfirmedWhenItsStateIsBack(t *testing.T) {
	for _, backend := range []rig.Backend{rig.GRUB, rig.EFI} {
		t.Run(string(backend), func(t *testing.T) {
			d := newDeviceOn(t, backend, `health_deadline = "200ms"`)
			d.install()
			d.rebootAfter(readOnly)
			d.awaitLog("stays up")
			d.data.SetReadOnly(t, false)
			rigtest.Eventually(t, "a verdict", func() bool {
				status, _ := d.run("pawl", "status")
				if strings.Contains(status, "generation 1  confirmed") {
					t.Fatalf("the slot is confirmed, and slot %s boots next", d.bootloader().Primary)
				}
				return d.board.RebootRequested()
			})
			d.reboot()
			d.awaitStatus("generation 1  rolled-back")
		})
	}
}
