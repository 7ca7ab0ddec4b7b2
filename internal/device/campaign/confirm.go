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

// nextForBoot confirms the running slot, or leaves it.
func (r *Record) nextForBoot(f Facts, s Settings) Step {
	boot := r.Observed.Boot
	switch {
	case boot.Health == protocol.HealthFallingBack && !r.canFallBack(*f.Slots):
		return Step{Do: CancelFallBack}
	case boot.FallBackTo != "":
		return Step{Do: FallBack}
	case boot.Health == protocol.HealthFallingBack && boot.Withdrawn:
		return reboot(IntentID{}, f, s, "slot "+string(boot.Slot)+" has booted though it was withdrawn")
	case boot.Health == protocol.HealthFallingBack:
		return reboot(IntentID{}, f, s, "slot "+string(boot.Slot)+" failed its check")
	case boot.Health == protocol.HealthFailed && r.confirmedSlot(boot.Slot) != nil && !s.ExternalConfirm:
		// It has passed before, and may again. Until it is marked good, each boot costs it a try.
		step := f.Health.repeatAfter(CheckHealth, IntentID{}, f.Now, s.HealthDeadline)
		step.Hold = nil
		return step
	case boot.Health != protocol.HealthChecking || boot.Slot == "" || r.lacksOnlyLink():
		return Step{}
	}
	left := s.HealthDeadline - f.Now.AtLeastSince(boot.Since)
	waitsForOwner := s.ExternalConfirm && boot.BootStagePassed
	// However late the agent starts, the slot gets one try.
	checkFailed := f.Health.ranFor(IntentID{}, f.Now) && f.Health.Failure != nil
	hadItsTry := waitsForOwner || checkFailed
	if left <= 0 && hadItsTry {
		return Step{Do: FailHealthCheck}
	}
	step := f.Health.repeatAfter(CheckHealth, IntentID{}, f.Now, s.HealthInterval)
	if waitsForOwner {
		step = Step{Hold: reason.AwaitingHealth.Because("slot %s waits for its confirmation", boot.Slot).Then("pawl confirm"), Wait: left}
	}
	step.Wait = min(step.Wait, max(left, time.Millisecond))
	if r.confirmedSlot(boot.Slot) != nil {
		step.Hold = nil // It has passed before, so it holds nothing up.
	}
	return step
}

// mayOverwriteSpare reports whether the device can do without its other slot.
func (r *Record) mayOverwriteSpare() bool {
	boot := r.Observed.Boot
	if boot.Slot == "" || boot.Health == protocol.HealthFailed {
		return true
	}
	return boot.Health != protocol.HealthFallingBack && r.confirmedSlot(boot.Slot) != nil
}

func (r *Record) confirmedSlot(name slot.Name) *ConfirmedSlot {
	if i := slices.IndexFunc(r.Observed.ConfirmedSlots, func(confirmed ConfirmedSlot) bool { return confirmed.Slot == name }); i >= 0 {
		return &r.Observed.ConfirmedSlots[i]
	}
	return nil
}

// lastConfirmedSlot is the slot to fall back to, or empty if there is none.
func (r *Record) lastConfirmedSlot() slot.Name {
	if confirmed := r.Observed.ConfirmedSlots; len(confirmed) > 0 {
		return confirmed[len(confirmed)-1].Slot
	}
	return ""
}

// MayConfirm says why the running slot cannot be confirmed, if it cannot.
func (r *Record) MayConfirm() error {
	switch boot := r.Observed.Boot; {
	case boot.Slot == "":
		return reason.Failure.Because("the device did not boot from one of RAUC's slots")
	case boot.Withdrawn:
		return r.withdrawnReason()
	case boot.Health == protocol.HealthFallingBack:
		return reason.HealthFailed.Because("slot %s missed its deadline, and the device is falling back", boot.Slot).Then("reboot, then run: pawl retry")
	}
	return nil
}

// Confirm records that the running slot passed its check and was marked good.
func (r *Record) Confirm(now clock.Instant) []reason.Entry {
	boot := &r.Observed.Boot
	boot.Health, boot.BootStagePassed, r.Hold = protocol.HealthPassed, true, nil
	var entries []reason.Entry
	if r.confirmedSlot(boot.Slot) == nil {
		booted := r.Observed.Slots.Booted()
		r.Observed.ConfirmedSlots = append(r.Observed.ConfirmedSlots, ConfirmedSlot{Slot: boot.Slot, Status: booted.Status, Image: booted.Image, Installs: booted.Installs, Since: now})
		entries = append(entries, r.ConfirmedReason().Entry(reason.Noted))
	}
	if concluded := r.endBootedAttempt(now); concluded != nil {
		return concluded // It says the same, of the attempt.
	}
	return entries
}

// ConfirmedReason words the confirmation of the running slot.
func (r *Record) ConfirmedReason() *reason.Reason {
	if r.Observed.Version == "" {
		return reason.HealthPassed.Because("slot %s passed its check and is marked good", r.Observed.Boot.Slot)
	}
	return reason.HealthPassed.Because("slot %s, version %q, passed its check and is marked good", r.Observed.Boot.Slot, r.Observed.Version)
}

// FailHealthCheck records that the running slot missed its deadline. The device falls
// back only from a slot that never passed, and only to one that Pawl saw pass:
// the bootloader would call an empty slot good.
func (r *Record) FailHealthCheck(f Facts, s Settings) []reason.Entry {
	boot := &r.Observed.Boot
	cause := "nobody ran pawl confirm"
	if f.Health.Failure != nil {
		cause = f.Health.Failure.Text
	}
	text := "slot " + string(boot.Slot) + " was not confirmed within " + s.HealthDeadline.String() + " (" + cause + ")"
	if r.confirmedSlot(boot.Slot) == nil && r.lastConfirmedSlot() != "" {
		boot.Health, boot.FallBackTo = protocol.HealthFallingBack, r.lastConfirmedSlot()
		why := reason.HealthFailed.Because("%s; falling back to slot %s", text, boot.FallBackTo)
		if active := r.Active(); active != nil && active.Booted {
			active.Why = *reason.HealthFailed.Because("%s", text)
			return []reason.Entry{active.entry(reason.Noted, why)}
		}
		return []reason.Entry{why.Entry(reason.Noted)}
	}
	boot.Health = protocol.HealthFailed
	return append([]reason.Entry{reason.HealthFailed.Because("%s; it keeps running, not marked good", text).Entry(reason.Noted)}, r.endBootedAttempt(f.Now)...)
}

// canFallBack reports whether the slot that FailHealthCheck chose is still worth a reboot.
// A foreign install may have overwritten it since.
func (r *Record) canFallBack(slots slot.Snapshot) bool {
	if to := r.Observed.Boot.FallBackTo; to != "" {
		return r.confirmedSlot(to) != nil
	}
	if r.Observed.Boot.Withdrawn {
		return r.mayReturn()
	}
	return slots.HasBootableSpare()
}

// CancelFallBack records that the device keeps running a slot that it had given up.
func (r *Record) CancelFallBack(now clock.Instant) []reason.Entry {
	boot := &r.Observed.Boot
	boot.Health, boot.FallBackTo = protocol.HealthFailed, ""
	why := reason.HealthFailed.Because("slot %s keeps running: another install has overwritten the slot that it was to fall back to", boot.Slot)
	if boot.Withdrawn {
		why = r.withdrawnReason()
	}
	return append([]reason.Entry{why.Entry(reason.Noted)}, r.endBootedAttempt(now)...)
}

// endBootedAttempt ends a written attempt whose slot has had its verdict.
func (r *Record) endBootedAttempt(now clock.Instant) []reason.Entry {
	a, boot := r.Active(), r.Observed.Boot
	if a == nil || a.State != protocol.Written || !a.Booted || cmp.Or(a.Target, boot.Slot) != boot.Slot {
		return nil
	}
	switch boot.Health {
	case protocol.HealthPassed:
		if confirmed := r.confirmedSlot(boot.Slot); confirmed != nil && a.Target != "" {
			confirmed.Attempt = a.ID
		}
		return []reason.Entry{a.setState(protocol.Confirmed, r.ConfirmedReason(), now)}
	case protocol.HealthFailed:
		if boot.Withdrawn {
			return []reason.Entry{a.setState(protocol.Unhealthy, r.withdrawnReason(), now)}
		}
		return []reason.Entry{a.setState(protocol.Unhealthy, reason.HealthFailed.Because("slot %s failed its check, and no confirmed slot is left to fall back to", boot.Slot), now)}
	default:
		return nil
	}
}
