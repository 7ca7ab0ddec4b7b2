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
	case boot.Health == protocol.HealthFallingBack:
		return r.nextForFallBack(f, s)
	case boot.Health == protocol.HealthFailed && r.confirmedSlot(boot.Slot) != nil && !s.ExternalConfirm:
		// It has passed before, and may again. Until it is marked good, each boot costs it a try.
		step := f.Health.repeatAfter(CheckHealth, IntentID{}, f.Now, s.HealthDeadline)
		step.Hold = nil
		return step
	case boot.Health != protocol.HealthChecking || r.lacksOnlyLink():
		return Step{}
	}
	left := r.timeLeftForCheck(f.Now, s)
	waitsForOwner := s.ExternalConfirm && boot.BootStagePassed
	// However late the agent starts, the slot gets one try.
	checkFailed := f.Health.ranFor(IntentID{}, f.Now) && f.Health.Failure != nil
	hadItsTry := waitsForOwner || checkFailed || f.MarksFailingFor >= markTimeout
	if left <= 0 && hadItsTry {
		return Step{Do: FailHealthCheck}
	}
	step := f.Health.repeatAfter(CheckHealth, IntentID{}, f.Now, f.Health.pause(s.HealthInterval, s))
	if waitsForOwner {
		step = Step{Hold: reason.AwaitingHealth.Because("slot %s waits for its confirmation", boot.Slot).Then("pawl confirm"), Wait: left}
	}
	step.Wait = min(step.Wait, max(left, time.Millisecond))
	if r.confirmedSlot(boot.Slot) != nil {
		step.Hold = nil // It has passed before, so it holds nothing up.
	}
	return step
}

func (r *Record) confirmedSlot(name slot.Name) *ConfirmedSlot {
	if i := slices.IndexFunc(r.Observed.ConfirmedSlots, func(confirmed ConfirmedSlot) bool { return confirmed.Slot == name }); i >= 0 {
		return &r.Observed.ConfirmedSlots[i]
	}
	return nil
}

// lastConfirmedSlot is the slot to fall back to, or empty if there is none. It is the one that passed last,
// of those that read as good if any does.
func (r *Record) lastConfirmedSlot() (best slot.Name) {
	good := func(name slot.Name) bool { return r.Observed.Slots.Find(name).Good }
	for _, confirmed := range r.Observed.ConfirmedSlots {
		if good(confirmed.Slot) || !good(best) {
			best = confirmed.Slot
		}
	}
	return best
}

// MayConfirm says why the running slot cannot be confirmed, if it cannot.
func (r *Record) MayConfirm() error {
	switch boot := r.Observed.Boot; {
	case boot.inRescue() || boot.Slot == "":
		return r.rescueReason()
	case boot.Withdrawn:
		return r.withdrawnReason()
	case boot.Health == protocol.HealthFallingBack:
		return reason.HealthFailed.Because("slot %s missed its deadline, and the device is falling back", boot.Slot).Then("reboot, then run: pawl retry")
	}
	return nil
}

// Confirm records that the running slot passed its check and was marked good.
func (r *Record) Confirm(now clock.Instant) []reason.Entry {
	boot, booted := &r.Observed.Boot, r.Observed.Slots.Booted()
	boot.Health, boot.BootStagePassed, r.Hold = protocol.HealthPassed, true, nil
	var entries []reason.Entry
	proof := ConfirmedSlot{Slot: boot.Slot, Status: booted.Status, Image: booted.Image, Installs: booted.Installs, Since: now}
	if earlier := r.confirmedSlot(boot.Slot); earlier != nil {
		proof = *earlier
	} else {
		entries = append(entries, r.ConfirmedReason().Entry(reason.Noted))
	}
	proof.ImageVersion = boot.ImageVersion
	r.dropProofs(func(other ConfirmedSlot) bool { return other.Slot == boot.Slot })
	r.Observed.ConfirmedSlots = append(r.Observed.ConfirmedSlots, proof)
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
	} else if f.MarksFailingFor > 0 {
		cause = "the bootloader does not take the mark that it is good"
	}
	allowed := s.HealthDeadline
	if boot.StageWaits {
		allowed = f.Now.AtLeastSince(boot.Since).Round(time.Second)
	}
	text := "slot " + string(boot.Slot) + " was not confirmed within " + allowed.String() + " (" + cause + ")"
	if r.confirmedSlot(boot.Slot) == nil && r.lastConfirmedSlot() != "" {
		boot.Health, boot.FallBackTo = protocol.HealthFallingBack, r.lastConfirmedSlot()
		why := reason.HealthFailed.Because("%s; falling back to slot %s", text, boot.FallBackTo)
		if active := r.Active(); active != nil && active.Booted {
			if waitCutShort := active.waits() && active.Superseded; !waitCutShort {
				active.Why = *reason.HealthFailed.Because("%s", text)
			}
			return []reason.Entry{r.withHealthOutput(active.entry(reason.Noted, why), f.Health)}
		}
		return []reason.Entry{r.withHealthOutput(why.Entry(reason.Noted), f.Health)}
	}
	boot.Health = protocol.HealthFailed
	verdict := r.withHealthOutput(reason.HealthFailed.Because("%s; it keeps running, unhealthy", text).Entry(reason.Noted), f.Health)
	return append([]reason.Entry{verdict}, r.endBootedAttempt(f.Now)...)
}

// SetHoldOf is SetHold for a step that Next has returned. The first failure of a health check is
// logged with its output, since the device may not last until the deadline, when the last one is.
func (r *Record) SetHoldOf(step Step, f Facts) []reason.Entry {
	entries := r.SetHold(step.Hold)
	if len(entries) > 0 && step.Hold == f.Health.Failure {
		entries[0] = r.withHealthOutput(entries[0], f.Health)
	}
	return entries
}

// withHealthOutput adds what the check printed to an entry, and ties that to the attempt which is being checked.
func (r *Record) withHealthOutput(entry reason.Entry, check CommandResult) reason.Entry {
	if active := r.Active(); active != nil && active.Booted && check.Output != "" {
		entry = active.entry(entry.Decision, &entry.Reason)
	}
	entry.Output = check.Output
	return entry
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
		why := reason.HealthFailed.Because("slot %s failed its check, and no confirmed slot is left to fall back to", boot.Slot)
		return []reason.Entry{a.setState(protocol.Unhealthy, cmp.Or(r.strandedReason(), why), now)}
	case protocol.HealthRescue:
		return []reason.Entry{a.setState(protocol.RolledBack, reason.FellBack.Because("the device came up on a rescue system, which cannot confirm the bundle"), now)}
	default:
		return nil
	}
}
