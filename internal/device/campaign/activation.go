package campaign

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// This file keeps the marks of the running slot from undoing the activation of another. On EFI,
// marking a slot good puts it first, and with prevent-late-fallback it marks the others bad.
//
// That another slot reads as primary does not show that anybody wants it to boot: so does the old
// slot while a new one is on trial. And a one-shot flag may not show at all. RAUC's counts do tell.

// Activation names the slot that RAUC made primary last.
type Activation struct {
	Slot slot.Name `json:"slot"`
	// InThisBoot is whether it is known to have had no chance to boot since.
	InThisBoot bool `json:"in_this_boot,omitzero"`
	// MayWait is a slot that was activated while the agent did not look, and reads as bad.
	// It has either had its try, or waits behind a one-shot flag.
	MayWait slot.Name `json:"may_wait,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// lastActivation brings the record's knowledge up to date with the slots.
func (r *Record) lastActivation(slots slot.Snapshot, sameBoot bool) Activation {
	last := r.Observed.Boot.Activated
	// Of several, the last is the one that boots next, or the one that has booted.
	likeliest := slots.Primary
	if !sameBoot {
		last.InThisBoot, likeliest = false, slots.Booted().Name
		// A slot that was only made primary again, and has booted, would not have given way to an earlier install.
		if next := slots.Find(slots.Primary); r.isRewritten(next) && !r.isRewritten(slots.Booted()) {
			likeliest = next.Name
		}
		// RAUC does not write the slot that runs, so that came after the boot of another.
		if ran := slots.Find(r.Observed.Boot.Slot); r.isRewritten(ran) {
			likeliest = ran.Name
		}
	}
	var found slot.Name
	for _, now := range slots.Slots {
		rose := now.Activations > r.Observed.Slots.Find(now.Name).Activations
		if rose && (found == "" || now.Name == likeliest) {
			found = now.Name
		}
	}
	if found != "" {
		last = Activation{Slot: found, InThisBoot: sameBoot}
	}
	// The running slot may have been made primary first, and a one-shot flag does not show that another was since.
	if !sameBoot || found != "" && found == slots.Booted().Name {
		last.MayWait = r.spareThatMayWait(slots)
	}
	return last
}

// isRewritten reports whether RAUC has written a slot since the last look. A count
// also rises when RAUC finds a status again, but not beyond that of the slot's proof.
func (r *Record) isRewritten(now slot.Slot) bool {
	if proof := r.confirmedSlot(now.Name); proof != nil {
		return now.Installs > proof.Installs
	}
	return now.Installs > r.Observed.Slots.Find(now.Name).Installs
}

// spareThatMayWait finds Activation.MayWait. Any change counts, since RAUC counts anew once it has lost a status.
func (r *Record) spareThatMayWait(slots slot.Snapshot) slot.Name {
	for _, now := range slots.Slots {
		was := r.Observed.Slots.Find(now.Name)
		changed := now.Activations != was.Activations || !sameRecord(now, was)
		activatedWhole := now.Activations > 0 && now.Status == slot.OK
		if changed && activatedWhole && now.State != slot.Booted && !now.Good {
			return now.Name
		}
	}
	return ""
}

// activatedSpare names the other slot that was activated in this boot, if one was.
func (b Boot) activatedSpare() slot.Name {
	if b.Activated.InThisBoot && b.Activated.Slot != b.Slot {
		return b.Activated.Slot
	}
	return ""
}

// GoodMark is how to mark the running slot good.
type GoodMark struct {
	// Skip is set if the slot was made bootable for an attempt that has yet to boot.
	Skip bool
	// Keep is another slot that is meant to boot next, and must still afterwards.
	Keep slot.Name
	// Reclaim is set if the running slot must end up primary: Pawl has installed it, or had given it up.
	Reclaim bool
	// ByName is set if no other slot may be marked bad, although none is known to wait.
	ByName bool
}

// PlanGoodMark decides that, from slots that were read in the boot that the record has observed.
func (r *Record) PlanGoodMark(slots slot.Snapshot) GoodMark {
	boot, last := r.Observed.Boot, r.lastActivation(slots, true)
	active := r.Active()
	// It stands before the running slot, which the bootloader does not merely pass over.
	staysAhead := slots.Primary == last.Slot && slots.Booted().Good
	// It is no slot that a fall-back has made primary.
	installWaits := last.Slot != boot.Slot && slots.Primary == last.Slot && last.Slot != "" && r.confirmedSlot(last.Slot) == nil
	// That slot reads as bad already, so marking it bad could only clear its flag.
	byName := last.MayWait != ""
	switch {
	case boot.MadeBootable && active != nil && !active.Booted:
		return GoodMark{Skip: true}
	case last.InThisBoot && last.Slot != boot.Slot:
		return GoodMark{Keep: last.Slot}
	case boot.FailedFallBacks > 0 && !installWaits, active != nil && active.Target == boot.Slot && cmp.Or(last.Slot, boot.Slot) == boot.Slot:
		return GoodMark{Reclaim: true, ByName: byName}
	case last.Slot != boot.Slot && staysAhead:
		return GoodMark{Keep: last.Slot}
	}
	return GoodMark{ByName: byName}
}

// AwaitReading puts the mark off while a failed read may hide that another slot waits to boot, or returns nil.
func (r *Record) AwaitReading(now clock.Instant) error {
	boot := r.Observed.Boot
	if boot.Activated.MayWait == "" || r.Observed.Slots.Primary != "" || now.AtLeastSince(boot.Since) >= badReadingTimeout {
		return nil
	}
	return reason.NotBootable.Because("the bootloader cannot be read, and slot %s may wait to boot", boot.Activated.MayWait).Then("try again in %v", badReadingTimeout)
}

// MustRestore reports whether Keep has to be activated again, given the slots before and after
// the mark. One that has been marked bad since its activation may be half written.
func (m GoodMark) MustRestore(before, after slot.Snapshot) bool {
	stillWanted := before.Primary == m.Keep || after.Find(m.Keep).Good
	return m.Keep != "" && after.Primary != m.Keep && stillWanted
}

// MustActivate reports whether the running slot has to be made primary, given the slots after the mark.
// U-Boot, for one, does not take a slot back into its order for being marked good.
func (m GoodMark) MustActivate(after slot.Snapshot) bool {
	if m.Reclaim {
		return !after.ReturnsToBooted()
	}
	return m.Keep == "" && after.Primary == "" && !after.Booted().Good
}

// Check fails unless the slots, read back after all marks, bear them out. Another slot
// may rightly boot next, as after a choice in the boot menu.
func (m GoodMark) Check(after slot.Snapshot) error {
	booted := after.Booted().Name
	otherBootsNext := m.Keep != "" || (after.Primary != "" && after.Primary != booted)
	if after.ReturnsToBooted() || (otherBootsNext && !m.Reclaim) {
		return nil
	}
	return reason.NotBootable.Because("slot %s was marked good, and the bootloader does not show that it would boot it again", booted)
}

// SuccessorOf names the slot to make primary before this one is marked bad, if one must be.
// Marking it bad is not enough, since that leaves a one-shot flag as it is.
func (r *Record) SuccessorOf(bad slot.Name) slot.Name {
	boot, slots := r.Observed.Boot, r.Observed.Slots
	switch waiting := boot.activatedSpare(); {
	case waiting != "" && waiting != bad:
		return ""
	case boot.inRescue():
		return r.regularSlotBesides(bad)
	case r.bootsNext(slots):
		return ""
	}
	return boot.Slot
}
