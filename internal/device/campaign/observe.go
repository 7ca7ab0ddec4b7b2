package campaign

import (
	"cmp"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// Observe brings the record up to date with the world. It changes what is
// observed and the active attempt, never what is desired.
func (r *Record) Observe(f Facts, s Settings) []reason.Entry {
	entries := r.liftOutdatedHold()
	r.countDeferrals(f.Now, s)
	ready := f.Answers[InstallGate]
	justSaidYes := ready.isYes(ready.Intent, f.Now) && !ready.Stale
	if late := ready.Intent; justSaidYes && !r.IsDesired(late) {
		entries = append(entries, late.entry(reason.Superseded, reason.StaleIntent.Because(
			"generation %d became ready after it was superseded, and is not dispatched", late.Generation)))
	}
	active := r.Active()
	if f.Slots == nil {
		if f.Unreachable == nil && active != nil && active.isDoneWriting(f.Now) && !active.Booted {
			active.ForeignInstallSeen = true
		}
		if f.Unreachable == nil {
			r.noteInstallAfterReuse()
		}
		return entries
	}
	replacesLost := r.PastLost && len(r.Observed.Slots.Slots) == 0
	r.doubtNewRecord(*f.Slots)
	hadDrifted, previous := r.Drifted(), r.Observed.Slots
	if active == nil || active.State != protocol.Dispatched {
		entries = append(entries, r.noteForeignInstalls(*f.Slots)...)
		r.noteUnseenInstalls(f, s)
	}
	isNewBoot := r.updateObserved(f, s)
	if isNewBoot && r.Observed.Boot.inRescue() {
		entries = append(entries, r.rescueReason().Entry(reason.Noted))
	}
	if active != nil && active.State == protocol.Dispatched {
		previous = *active.Before // RAUC's own word, which the outcome may drop.
		entries = append(entries, r.recordOutcome(active, f, s))
		entries = append(entries, active.skippedSlots(previous, s)...)
	}
	// Only the outcome tells whether the slot has been written again.
	if isNewBoot {
		entries = append(entries, r.leaveWithdrawnSlot()...)
	}
	if active != nil && active.State == protocol.Written {
		entries = append(entries, r.observeWritten(active, previous, f, s)...)
	}
	entries = append(entries, r.observeStageWait(f)...)
	entries = append(entries, r.followFallBack(previous)...)
	if r.MustWithdraw() && (r.Discard == "" || r.isDeactivating(active)) {
		entries = append(entries, r.withdraw(active))
	}
	entries = append(entries, r.withdrawUnaccounted(replacesLost, s)...)
	r.deactivateIfHeld()
	if r.Discard == r.Observed.Boot.Slot {
		r.Discard = "" // Too late: it runs, and only a fall-back can leave it.
	}
	entries = append(entries, r.spareLastSlot(f.Now)...)
	r.observeFallBack(f.Now)
	entries = append(entries, r.observeReuse(s)...)
	if !hadDrifted && r.Drifted() {
		entries = append(entries, r.driftReason().Entry(reason.Noted))
	}
	return entries
}

// observeWritten finds out what a written attempt has left in the slots, and follows it from there.
func (r *Record) observeWritten(active *Attempt, previous slot.Snapshot, f Facts, s Settings) []reason.Entry {
	// A status that is lost looks like one that a handler has left as it was.
	awaitsActivation := active.PrimaryIn == "" || r.isDeactivating(active)
	if !awaitsActivation || !active.statusLost(previous, *f.Slots) {
		active.noteUnrecordedWrite(*f.Slots)
	}
	if active.StaleSlots != nil {
		r.restateProof(active, *f.Slots)
		r.updateSlots(f, s)
	}
	if !active.Booted && active.Target == r.Observed.Boot.Slot {
		active.ImageVersion = s.ImageVersion
	}
	return r.trackWritten(active, previous, r.Observed.Slots, f.Now)
}

// ObserveBoot is Observe for a process other than the agent. It acts only on a boot
// that the agent has not seen, when no newer dispatch can have outdated the facts.
func (r *Record) ObserveBoot(f Facts, s Settings) []reason.Entry {
	if boot := r.Observed.Boot; boot.Since.Boot == f.Now.Boot && boot.Slot == f.Slots.Booted().Name {
		return nil
	}
	return r.Observe(f, s)
}

func (r *Record) updateObserved(f Facts, s Settings) (isNewBoot bool) {
	boot, booted := &r.Observed.Boot, f.Slots.Booted()
	isNewBoot = boot.Since.Boot != f.Now.Boot || boot.Slot != booted.Name
	activated := r.lastActivation(*f.Slots, !isNewBoot)
	if boot.Slot != booted.Name {
		r.keepImageVersion()
	}
	if isNewBoot {
		*boot = Boot{
			Slot: booted.Name, Since: f.Now, Health: protocol.HealthChecking, ImageVersion: s.ImageVersion,
			RegularOrder: boot.RegularOrder, FailedFallBacks: r.failedFallBacks(booted),
		}
	}
	boot.Activated = activated
	if s.isRescue(booted) {
		boot.Health, boot.FallBackTo = protocol.HealthRescue, ""
	}
	r.NoteRegularOrder(f.Now)
	r.Observed.Compatible = cmp.Or(f.Compatible, r.Observed.Compatible)
	r.updateSlots(f, s)
	return isNewBoot
}

func (r *Record) updateSlots(f Facts, s Settings) {
	observed := &r.Observed
	r.forgetReplacedWrites(*f.Slots)
	observed.Slots = r.withUnrecordedWrites(slot.Snapshot{Slots: f.Slots.Slots, Primary: f.Slots.Primary})
	// The version of a write that failed need not be what the slot holds.
	observed.Version = s.ImageVersion
	if booted := observed.Slots.Booted(); booted.Status == slot.OK {
		observed.Version = cmp.Or(booted.Version, s.ImageVersion)
	}
	r.dropProofs(func(proof ConfirmedSlot) bool {
		now := observed.Slots.Find(proof.Slot)
		return s.isRescue(now) || !proof.matches(now, observed.Boot)
	})
}
