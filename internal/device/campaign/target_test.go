package campaign

import (
	"testing"

	"pawl/internal/wire/slot"
)

// A rescue system may have written either slot.
func TestALostStatusDoesNotShowWhichSlotWasWritten(t *testing.T) {
	before := slot.Snapshot{Primary: "rootfs.0", Slots: []slot.Slot{
		{Name: "rootfs.0", Class: "rootfs", Bootname: "A", Good: true},
		{Name: "rootfs.1", Class: "rootfs", Bootname: "B", Status: slot.OK, Installs: 1},
	}}
	after := slot.Snapshot{Primary: "rootfs.0", Slots: []slot.Slot{
		{Name: "rootfs.0", Class: "rootfs", Bootname: "A", Good: true, State: slot.Booted},
		{Name: "rootfs.1", Class: "rootfs", Bootname: "B"},
	}}
	if target := newEvidence(before, after, nil).target; target != "rootfs.0" {
		t.Errorf("the target is %q, want the slot that has booted", target)
	}
}
