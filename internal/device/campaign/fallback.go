package campaign

import (
	"cmp"
	"slices"
	"time"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// This file takes a device out of a slot that it has given up, or decides that it stays after all.

const (
	// maxFallBacks bounds the reboots out of one slot, in case the bootloader starts no other.
	maxFallBacks = 3

	// RAUC reports a failed read of the bootloader as "bad". Before 1.11, "bad" is also all that shows
	// of an install that broke off. So the reading must last to be believed, and longer if nothing reads good.
	badReadingTimeout, badReadingsTimeout = 10 * time.Second, time.Minute
	badReadingRecheck                     = time.Second

	// markTimeout is how long marks must fail before the running system counts as unable to make them.
	markTimeout = 20 * time.Second
)

// nextForFallBack leaves the running slot, as long as that is worth a reboot.
func (r *Record) nextForFallBack(f Facts, s Settings) Step {
	boot, to := r.Observed.Boot, r.fallBackSlot()
	switch {
	case (r.confirmedSlot(to) == nil && !boot.FirstLink.Missed) || r.fallBacksSpent():
		return Step{Do: CancelFallBack}
	case f.MarksFailingFor >= markTimeout && !s.ManualReboot:
		// The slot is not marked good, so the bootloader leaves it when its tries are used up.
		return r.reboot(FallBackGate, IntentID{}, f, s, "")
	case !f.Slots.ReadsGood(to):
		if f.Now.AtLeastSince(boot.FallBackBadSince) >= timeToBelieveBad(*f.Slots) {
			return Step{Do: CancelFallBack}
		}
		return Step{Wait: badReadingRecheck, Hold: reason.NotBootable.Because("the fall-back waits: slot %s reads as bad, as it does when the bootloader cannot be read", to)}
	case boot.FallBackTo != "":
		return Step{Do: FallBack}
	case boot.Withdrawn:
		return r.reboot(FallBackGate, IntentID{}, f, s, "slot "+string(boot.Slot)+" has booted though it was withdrawn")
	}
	return r.reboot(FallBackGate, IntentID{}, f, s, "slot "+string(boot.Slot)+" failed its check")
}

func timeToBelieveBad(slots slot.Snapshot) time.Duration {
	if slots.ReadsGood(slots.Primary) {
		return badReadingTimeout
	}
	return badReadingsTimeout
}

// fallBackSlot is where a fall-back that is under way leads.
func (r *Record) fallBackSlot() slot.Name {
	return cmp.Or(r.Observed.Boot.FallBackTo, r.lastConfirmedSlot(), r.Observed.Boot.FirstLink.returnsTo())
}

func (r *Record) fallBacksSpent() bool {
	if r.Observed.Boot.Withdrawn {
		return !r.mayReturn()
	}
	return r.Observed.Boot.FailedFallBacks >= maxFallBacks
}

// followFallBack takes up a fall-back that the bootloader shows and the record does not, as one made
// while the state could not be written. To confirm the slot would run its last stage, and then boot another.
func (r *Record) followFallBack(previous slot.Snapshot) []reason.Entry {
	a, boot, slots := r.Active(), &r.Observed.Boot, r.Observed.Slots
	activated := func(name slot.Name) bool { return slots.Find(name).Activations > previous.Find(name).Activations }
	onTrial := a != nil && a.Booted && a.Target == boot.Slot && boot.Health == protocol.HealthChecking && r.OnTrial()
	left := slots.PassesOverBooted() && r.confirmedSlot(slots.Primary) != nil && activated(slots.Primary) && !activated(boot.Slot)
	if !onTrial || !left {
		return nil
	}
	boot.Health, boot.FallBackTo = protocol.HealthFallingBack, slots.Primary
	a.Why = *reason.HealthFailed.Because("slot %s was left for slot %s before it was confirmed, by hand or while the state could not be written", boot.Slot, slots.Primary)
	return []reason.Entry{a.entry(reason.Noted, &a.Why)}
}

// observeFallBack notes since when the slot to fall back to has read as bad.
func (r *Record) observeFallBack(now clock.Instant) {
	switch boot := &r.Observed.Boot; {
	case r.Observed.Slots.ReadsGood(r.fallBackSlot()) || boot.Health != protocol.HealthFallingBack:
		boot.FallBackBadSince = clock.Instant{}
	case boot.FallBackBadSince.Boot == "":
		boot.FallBackBadSince = now
	}
}

// failedFallBacks counts, for a boot that has just begun, the reboots that were to leave its slot.
func (r *Record) failedFallBacks(booted slot.Slot) int {
	switch last := r.Observed.Boot; {
	case last.Slot != booted.Name || last.Health == protocol.HealthPassed || r.Observed.Slots.Find(booted.Name).Installs < booted.Installs:
		return 0
	case last.Health == protocol.HealthFallingBack && last.Leaving:
		return last.FailedFallBacks + 1
	default:
		return last.FailedFallBacks
	}
}

// FellBack records that RAUC has made the slot to fall back to primary, and the running one bad.
func (r *Record) FellBack(clock.Instant) []reason.Entry {
	r.Observed.Boot.FallBackTo, r.Observed.Boot.Leaving = "", true
	return nil
}

// PlanStay decides how to leave the bootloader something to boot, when a fall-back is cancelled. The
// running slot may be marked bad already. needed is false if a foreign install has left a slot to boot.
func (r *Record) PlanStay(s Settings) (mark GoodMark, needed bool) {
	slots := r.Observed.Slots
	if waiting := slots.Find(r.Observed.Boot.activatedSpare()); waiting.Status == slot.OK && r.confirmedSlot(waiting.Name) == nil {
		return GoodMark{Keep: waiting.Name}, true
	}
	hasSpare := slices.ContainsFunc(slots.Slots, func(spare slot.Slot) bool { return spare.State != slot.Booted && spare.Good && !s.isRescue(spare) })
	return GoodMark{Reclaim: true}, !hasSpare
}

// CancelFallBack records that the device keeps running a slot that it had given up.
func (r *Record) CancelFallBack(now clock.Instant) []reason.Entry {
	boot, to := &r.Observed.Boot, r.fallBackSlot()
	why := reason.HealthFailed.Because("slot %s keeps running: another install has overwritten the slot that it was to fall back to", boot.Slot)
	boot.Health, boot.FallBackTo = protocol.HealthFailed, ""
	switch {
	case boot.Withdrawn:
		why = r.withdrawnReason()
	case r.fallBacksSpent():
		why = r.failedFallBackReason()
	case r.confirmedSlot(to) != nil || boot.FirstLink.Missed:
		why = reason.HealthFailed.Because("slot %s keeps running: slot %s is marked bad, and may be half written", boot.Slot, to)
	}
	return append([]reason.Entry{why.Entry(reason.Noted)}, r.endBootedAttempt(now)...)
}

// nextForUnhealthySlot looks after a slot that keeps running, and has failed its check or has no try left for another.
func (r *Record) nextForUnhealthySlot(Facts, Settings) Step {
	boot := r.Observed.Boot
	onLastTry := boot.Health == protocol.HealthChecking && r.Observed.Slots.PassesOverBooted()
	if (boot.Health == protocol.HealthFailed || onLastTry) && !boot.MadeBootable && r.isLastResort(!onLastTry) {
		return Step{Do: MakeBootable}
	}
	return Step{Hold: r.strandedReason()}
}

// strandedReason says why the device stays in a slot that it tried to leave, or is nil.
func (r *Record) strandedReason() *reason.Reason {
	switch {
	case r.Observed.Boot.Health != protocol.HealthFailed:
		return nil
	case r.Observed.Boot.Withdrawn:
		return r.withdrawnReason()
	case r.fallBacksSpent():
		return r.failedFallBackReason()
	}
	return nil
}

func (r *Record) failedFallBackReason() *reason.Reason {
	return reason.FallBackFailed.Because("slot %s failed its check and has booted again after %d fall-backs; it keeps running, unhealthy", r.Observed.Boot.Slot, maxFallBacks)
}
