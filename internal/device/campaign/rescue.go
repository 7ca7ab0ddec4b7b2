package campaign

import (
	"cmp"
	"slices"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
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

// order tells the desired intent, with its last retry grant, from any other.
func (r *Record) order() string {
	if !r.MayDispatch() {
		return ""
	}
	return string(r.Desired.Digest) + string(r.Desired.RetryAfter)
}

// NoteRegularOrder remembers what waits to be installed, if a regular system is known to run. It
// follows each statement too, since the agent may not look again before a rescue system starts.
func (r *Record) NoteRegularOrder(now clock.Instant) {
	if boot := &r.Observed.Boot; boot.Since.Boot == now.Boot && !boot.inRescue() {
		boot.RegularOrder = r.order()
	}
}

// awaitRegularSystem holds an ordinary update that a rescue system finds waiting, or returns nil. RAUC may
// write any slot from there, the only proven one included. That risk is for a repair to take, if one is ordered.
func (r *Record) awaitRegularSystem() *reason.Reason {
	boot := r.Observed.Boot
	usable := slices.DeleteFunc(slices.Clone(r.Observed.ConfirmedSlots), func(proof ConfirmedSlot) bool {
		return r.Observed.Slots.Primary != "" && !r.Observed.Slots.Find(proof.Slot).Good
	})
	if !boot.inRescue() || boot.RegularOrder != r.order() || len(usable) != 1 {
		return nil
	}
	return reason.RescueSystem.Because("generation %d is from before this rescue system started, and could overwrite slot %s, the only one that has passed its check", r.Mark(), usable[0].Slot).
		Then("reboot the device, or send a newer campaign as a repair")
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
		// What has been written to it since has never started.
		if was := r.Observed.Slots.Find(last.Before.Primary); was.Good && was.Installs <= last.Before.Find(was.Name).Installs {
			return cmp.Or(best, was.Name)
		}
	}
	return best
}

// spareLastSlot keeps a rescue system from marking bad what may have started before, and may be all that is left to boot.
func (r *Record) spareLastSlot(now clock.Instant) []reason.Entry {
	a := r.last()
	if a == nil || a.Target != r.Discard || !r.Observed.Boot.inRescue() || r.regularSlotBesides(a.Target) != "" {
		return nil
	}
	mayHaveStarted := a.PrimaryIn != "" && a.PrimaryIn != now.Boot && r.Observed.Slots.Primary == a.Target
	switch {
	case a.State == protocol.RolledBack || a.Verdict == statement.NotDone || a.Barred && a.State != protocol.Written:
		r.Discard = ""
	case a.Barred && mayHaveStarted:
		r.Discard = ""
		return []reason.Entry{a.setState(protocol.RolledBack, reason.FellBack.Because(
			"the device came up on a rescue system; slot %s is superseded, and stays in the boot order since no other would boot", a.Target), now)}
	}
	return nil
}
