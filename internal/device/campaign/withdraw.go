package campaign

import (
	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// MustWithdraw reports whether the active attempt is superseded and its slot can still be kept from booting.
func (r *Record) MustWithdraw() bool {
	a := r.Active()
	if a == nil || !a.Superseded || a.Booted || a.Target == "" {
		return false
	}
	// An unknown attempt stays unknown, and its slot is withdrawn once.
	mayBeInSlot := a.State == protocol.Unknown && !a.Barred && !a.NotInSlot && a.Target != r.Observed.Boot.Slot
	return a.State == protocol.Written || mayBeInSlot
}

// withdraw decides that the attempt's slot must not boot.
func (r *Record) withdraw(a *Attempt) reason.Entry {
	a.Barred, r.Discard = true, a.Target
	return a.entry(reason.Superseded, reason.SlotDiscarded.Because(
		"generation %d was superseded before its reboot, so slot %s is to be withdrawn", a.Generation, a.Target))
}

// withdrawUnaccounted is withdraw for a slot whose attempt may have been lost with the record. The reconciliation
// supersedes any such attempt. It waits until the running slot has passed, since a slot on trial may not show as primary.
func (r *Record) withdrawUnaccounted(isFirstLook bool, s Settings) []reason.Entry {
	boot, slots := &r.Observed.Boot, r.Observed.Slots
	next := slots.Find(slots.Primary)
	if isFirstLook && next.Name != boot.Slot && next.Installs > 0 && !s.isRescue(next) {
		boot.Unaccounted = next.Name
	}
	if boot.Unaccounted == "" || boot.Health != protocol.HealthPassed || slots.Primary == "" {
		return nil
	}
	activatedSince := boot.activatedSpare() != "" || len(r.Attempts) > 0
	waits := next.Name == boot.Unaccounted && !activatedSince && r.Discard == ""
	if boot.Unaccounted = ""; !waits {
		return nil
	}
	r.Discard = next.Name
	return []reason.Entry{reason.SlotDiscarded.Because(
		"slot %s waits to boot, and the record of what wrote it is lost, so it is to be withdrawn", next.Name).Entry(reason.Superseded)}
}

// CheckDiscarded fails if the slots, read back after the marks, show that the slot in Discard still boots next.
func (r *Record) CheckDiscarded(slots slot.Snapshot) error {
	// A rescue system may have no slot that could take over a one-shot flag.
	if slots.Primary != r.Discard || r.Observed.Boot.inRescue() {
		return nil
	}
	return reason.NotBootable.Because("slot %s was marked bad, and the bootloader still shows it as primary", r.Discard)
}

// Discarded records that RAUC has made the slot in Discard unbootable. Only
// now is a superseded attempt called withdrawn.
func (r *Record) Discarded(now clock.Instant) []reason.Entry {
	discarded, forHold := r.Discard, r.isDeactivating(r.Active())
	r.Discard = ""
	if last := &r.Observed.Boot.Activated; last.Slot == discarded {
		*last = Activation{}
	} else if last.MayWait == discarded {
		last.MayWait = ""
	}
	if a := r.Active(); a != nil && a.State == protocol.Written && a.Target == discarded && a.Superseded {
		return []reason.Entry{a.setState(protocol.Withdrawn, reason.SlotWithdrawn.Because("slot %s is marked bad and will not boot", discarded), now)}
	}
	if forHold {
		return r.Active().noteDeactivated()
	}
	return nil
}

// leaveWithdrawnSlot starts the way back, if the boot just seen is of a slot that was withdrawn.
func (r *Record) leaveWithdrawnSlot() []reason.Entry {
	boot := &r.Observed.Boot
	// A slot that was rolled back has booted before it could be marked bad. No attempt is left to put its link on trial.
	if a := r.last(); a != nil && a.Target == boot.Slot && r.Discard == boot.Slot && a.State == protocol.RolledBack && r.OnTrial() {
		a.Barred = a.Barred || a.Link.Required && !a.Link.Passed
	}
	a := r.withdrawnIn(boot.Slot)
	if a == nil || r.confirmedSlot(boot.Slot) != nil || boot.inRescue() {
		return nil
	}
	a.Returns = min(a.Returns+1, maxFallBacks+1)
	boot.Withdrawn, boot.Health = true, protocol.HealthFallingBack
	if !r.mayReturn() {
		return nil // CancelFallBack says so.
	}
	boot.FallBackTo = r.lastConfirmedSlot()
	return []reason.Entry{a.entry(reason.Noted, reason.WithdrawnSlotBooted.Because(
		"slot %s has booted though it was withdrawn; it runs no stage, and the device returns to slot %s", boot.Slot, boot.FallBackTo).Then(""))}
}

// mayReturn reports whether a reboot out of the withdrawn slot that runs is worth trying.
// A return that has begun goes on, even if a verdict then says that a later attempt has written the slot.
func (r *Record) mayReturn() bool {
	a := r.withdrawnIn(r.Observed.Boot.Slot)
	return (a == nil || a.Returns <= maxFallBacks) && r.lastConfirmedSlot() != ""
}

func (r *Record) withdrawnReason() *reason.Reason {
	boot := r.Observed.Boot
	why := reason.WithdrawnSlotBooted.Because
	if boot.Health == protocol.HealthFallingBack {
		return why("slot %s has booted though it was withdrawn; it runs no stage and is not confirmed", boot.Slot).Then("reboot the device")
	}
	return why("slot %s has booted though it was withdrawn, and no confirmed slot boots; it keeps running, with no stage and not confirmed", boot.Slot)
}

// CheckBootStage says why the running system's boot stage must not run, or is nil.
func (r *Record) CheckBootStage(now clock.Instant) *reason.Reason {
	if boot := r.Observed.Boot; boot.Withdrawn && boot.Since.Boot == now.Boot {
		return r.withdrawnReason()
	}
	return nil
}
