package campaign

import (
	"slices"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// This file sees to it that the bootloader will return to the running system before another is
// written or started. That a slot passed in an earlier boot is not enough: GRUB's usual script
// gives one try, and EFI has a slot in its boot order only once it is marked good.

// markRetry is the delay between tries at a bootloader that does not show what it was told.
const markRetry = time.Minute

// mayOverwriteSpare reports whether the running system has had its verdict in this boot, and stays.
func (r *Record) mayOverwriteSpare() bool {
	health := r.Observed.Boot.Health
	return health != protocol.HealthChecking && health != protocol.HealthFallingBack
}

// bootsNext reports whether the bootloader shows that a restart would start the running slot.
func (r *Record) bootsNext(slots slot.Snapshot) bool {
	return slots.ReturnsToBooted() && r.Observed.Boot.activatedSpare() == ""
}

// MustActivateBooted reports whether marking the running slot good is too little ahead of an install.
// A spare may stay primary if that ends when RAUC marks it bad, before the write. A one-shot flag outlasts that.
func (r *Record) MustActivateBooted(slots slot.Snapshot, s Settings) bool {
	spareYields := slots.Booted().Good && slots.Primary != slots.Booted().Name && slots.Find(slots.Primary).Good && !s.BootNext
	return !spareYields && !r.bootsNext(slots)
}

// isLastResort reports whether a slot that has not passed its check is all that the device has. Left unmarked, it would use up its tries.
func (r *Record) isLastResort(missedDeadline bool) bool {
	slots, boot := r.Observed.Slots, r.Observed.Boot
	if slices.ContainsFunc(slots.Slots, func(other slot.Slot) bool {
		return other.Name != boot.Slot && (other.Good || other.Name == slots.Primary)
	}) {
		return false
	}
	hasProvenSpare := slices.ContainsFunc(r.Observed.ConfirmedSlots, func(proof ConfirmedSlot) bool { return proof.Slot != boot.Slot })
	// A failed read must not put the slot ahead of a better one. Once it has failed its check, one that passed before is as good as any.
	equalToSpare := missedDeadline && r.confirmedSlot(boot.Slot) != nil
	mayBeMisread := hasProvenSpare && !slots.Booted().Good && !equalToSpare
	// An attempt may wait through many boots, for its window or a verdict. Only its activation rules the marks out.
	activated := r.Active() != nil && r.Active().PrimaryIn == boot.Since.Boot
	return !mayBeMisread && !activated && boot.activatedSpare() == ""
}

// awaitBootable returns the step that makes the running slot the one to return to, unless it is.
func (r *Record) awaitBootable(f Facts, s Settings) (step Step, waits bool) {
	boot := r.Observed.Boot
	marked := boot.Health == protocol.HealthPassed || boot.MadeBootable
	if boot.inRescue() || (marked && !r.MustActivateBooted(*f.Slots, s)) {
		return Step{}, false
	}
	if step = f.MadeBootable.repeatAfter(MakeBootable, IntentID{}, f.Now, markRetry); step.Do == "" {
		step.Hold = reason.NotBootable.Because("the bootloader does not show that it would return to slot %s, so no other slot is written or started", boot.Slot)
		step.Wait = min(step.Wait, installerRecheck)
	}
	return step, true
}

// MadeBootable records that RAUC has made the running slot good and primary, whatever its health.
func (r *Record) MadeBootable() []reason.Entry {
	boot := &r.Observed.Boot
	isNews := !boot.MadeBootable && boot.Health == protocol.HealthFailed
	boot.MadeBootable, boot.Activated = true, Activation{}
	if !isNews {
		return nil
	}
	return []reason.Entry{reason.MadeBootable.Because(
		"slot %s is still unhealthy, but is marked good, so that something boots at the next start", boot.Slot).Entry(reason.Noted)}
}
