package campaign

import (
	"cmp"
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// This file is about rescue systems, which no update can replace. Pawl neither checks nor marks
// one, so it never becomes primary or a fallback. A repair installs from it.

// isRescue reports whether a root slot is a rescue system. The zero Slot, a boot from outside the slots, is one.
func (s Settings) isRescue(root slot.Slot) bool {
	return root.Bootname == "" || slices.Contains(s.ReadOnly, root.Name)
}

func (b Boot) inRescue() bool { return b.Health == protocol.HealthRescue }

func (r *Record) rescueReason() *reason.Reason {
	if name := r.Observed.Boot.Slot; name != "" {
		return reason.RescueSystem.Because("slot %s is a rescue system (read-only, or without a bootname), so it is not checked or marked good", name)
	}
	return reason.RescueSystem.Because("the device did not boot from one of RAUC's slots, so no slot is checked or marked good")
}

// regularSlotBesides names the best slot for a rescue system to leave the bootloader with, or is empty.
// Without a proof, only the slot that is primary already can be told from an empty or a rescue slot.
func (r *Record) regularSlotBesides(bad slot.Name) slot.Name {
	var best slot.Name
	for _, confirmed := range r.Observed.ConfirmedSlots {
		if confirmed.Slot != bad && r.Observed.Slots.Find(confirmed.Slot).Good {
			best = confirmed.Slot
		}
	}
	if last := r.last(); last != nil && last.Before != nil && last.Before.Primary != bad && last.Before.Primary != r.Observed.Boot.Slot {
		if was := r.Observed.Slots.Find(last.Before.Primary); was.Good {
			return cmp.Or(best, was.Name)
		}
	}
	return best
}
