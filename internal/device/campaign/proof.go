package campaign

import (
	"cmp"
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
)

// This file decides when a slot loses the proof that it has passed its check: when its content
// changes. What the bootloader says of it is no evidence, since a failed read says "bad" too.

func (r *Record) dropProofs(lost func(ConfirmedSlot) bool) {
	r.Observed.ConfirmedSlots = slices.DeleteFunc(r.Observed.ConfirmedSlots, lost)
}

// matches reports whether nothing shows that the slot's content has changed since it was confirmed.
func (c ConfirmedSlot) matches(now slot.Slot, boot Boot) bool {
	bothTell := c.Slot == boot.Slot && c.ImageVersion != "" && boot.ImageVersion != ""
	if bothTell && c.ImageVersion != boot.ImageVersion {
		return false
	}
	return now.Status == "" || sameRecord(now, slot.Slot{Status: cmp.Or(c.Status, slot.OK), Image: c.Image, Installs: c.Installs})
}

// dropProofOfSpare is called at a dispatch. Whatever RAUC comes to say about the slot that it
// writes, that is no longer what passed. Which of several it takes shows only afterwards.
func (r *Record) dropProofOfSpare(slots slot.Snapshot, manifest *slot.Manifest) {
	if spares := (&evidence{before: slots, after: slots, manifest: manifest}).spares(); len(spares) == 1 {
		r.dropProofs(func(proof ConfirmedSlot) bool { return proof.Slot == spares[0] })
	}
}

// dropProofsAfter is called when a dispatch has ended in this state.
func (r *Record) dropProofsAfter(e *evidence, state protocol.AttemptState) {
	r.dropProofs(func(proof ConfirmedSlot) bool {
		switch {
		case !slices.Contains(e.spares(), proof.Slot):
			return false
		case proof.Slot == e.target:
			return state == protocol.Written || !e.untouched()
		}
		return e.target == "" && !e.after.Find(proof.Slot).Good
	})
}
