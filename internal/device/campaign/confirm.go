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
		return Step{Do: Stay}
	case boot.FallBackTo != "":
		return Step{Do: FallBack}
	case boot.Health == protocol.HealthFallingBack:
		return reboot(Ticket{}, f, s, "slot "+string(boot.Slot)+" failed its check")
	case boot.Health == protocol.HealthFailed && r.proof(boot.Slot) != nil && !s.ExternalConfirm:
		// It has passed before, and may again. Until it is marked good, each boot costs it a try.
		step := f.Health.again(CheckHealth, Ticket{}, f.Now, s.HealthDeadline)
		step.Hold = nil
		return step
	case boot.Health != protocol.HealthChecking || boot.Slot == "":
		return Step{}
	}
	left := s.HealthDeadline - f.Now.AtLeastSince(boot.Since)
	waitsForOwner := s.ExternalConfirm && boot.Prepared
	// However late the agent starts, the slot gets one try.
	checkFailed := f.Health.ran(Ticket{}, f.Now) && f.Health.Failure != nil
	hadItsTry := waitsForOwner || checkFailed
	if left <= 0 && hadItsTry {
		return Step{Do: GiveUp}
	}
	step := f.Health.again(CheckHealth, Ticket{}, f.Now, s.HealthInterval)
	if waitsForOwner {
		step = Step{Hold: reason.AwaitingHealth.Because("slot %s waits for its confirmation", boot.Slot).Then("pawl confirm"), Wait: left}
	}
	step.Wait = min(step.Wait, max(left, time.Millisecond))
	if r.proof(boot.Slot) != nil {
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
	return boot.Health != protocol.HealthFallingBack && r.proof(boot.Slot) != nil
}

func (r *Record) proof(name slot.Name) *Proof {
	if i := slices.IndexFunc(r.Observed.Proven, func(proof Proof) bool { return proof.Slot == name }); i >= 0 {
		return &r.Observed.Proven[i]
	}
	return nil
}

// Installer returns the attempt that installed the running slot, or nil.
func (r *Record) Installer() *Attempt {
	if active := r.Active(); active != nil && active.Booted {
		return active
	}
	if proof := r.proof(r.Observed.Boot.Slot); proof != nil {
		return r.Attempt(proof.Attempt)
	}
	return nil
}

// MayConfirm says why the running slot cannot be confirmed, if it cannot.
func (r *Record) MayConfirm() error {
	switch boot := r.Observed.Boot; {
	case boot.Slot == "":
		return reason.Failure.Because("the device did not boot from one of RAUC's slots")
	case boot.Health == protocol.HealthFallingBack:
		return reason.HealthFailed.Because("slot %s missed its deadline, and the device is falling back", boot.Slot).Then("reboot, then run: pawl retry")
	}
	return nil
}

// Confirm records that the running slot passed its check and was marked good.
func (r *Record) Confirm(now clock.Instant) []reason.Entry {
	boot := &r.Observed.Boot
	boot.Health, boot.Prepared, r.Hold = protocol.HealthPassed, true, nil
	var entries []reason.Entry
	if r.proof(boot.Slot) == nil {
		booted := r.Observed.Slots.Booted()
		r.Observed.Proven = append(r.Observed.Proven, Proof{Slot: boot.Slot, Status: booted.Status, Image: booted.Image, Installs: booted.Installs, Since: now})
		entries = append(entries, r.HealthPassed().Entry(reason.Noted))
	}
	if concluded := r.conclude(now); concluded != nil {
		return concluded // It says the same, of the attempt.
	}
	return entries
}

// HealthPassed words the confirmation of the running slot.
func (r *Record) HealthPassed() *reason.Reason {
	if r.Observed.Version == "" {
		return reason.HealthPassed.Because("slot %s passed its check and is marked good", r.Observed.Boot.Slot)
	}
	return reason.HealthPassed.Because("slot %s, version %q, passed its check and is marked good", r.Observed.Boot.Slot, r.Observed.Version)
}

// GiveUp records that the running slot missed its deadline. The device falls
// back only from a slot that never passed, and only to one that Pawl saw pass:
// the bootloader would call an empty slot good.
func (r *Record) GiveUp(f Facts, s Settings) []reason.Entry {
	boot := &r.Observed.Boot
	cause := "nobody ran pawl confirm"
	if f.Health.Failure != nil {
		cause = f.Health.Failure.Text
	}
	text := "slot " + string(boot.Slot) + " was not confirmed within " + s.HealthDeadline.String() + " (" + cause + ")"
	if r.proof(boot.Slot) == nil && len(r.Observed.Proven) > 0 {
		boot.Health, boot.FallBackTo = protocol.HealthFallingBack, r.Observed.Proven[len(r.Observed.Proven)-1].Slot
		why := reason.HealthFailed.Because("%s; falling back to slot %s", text, boot.FallBackTo)
		if active := r.Active(); active != nil && active.Booted {
			active.Why = *reason.HealthFailed.Because("%s", text)
			return []reason.Entry{active.entry(reason.Noted, why)}
		}
		return []reason.Entry{why.Entry(reason.Noted)}
	}
	boot.Health = protocol.HealthFailed
	return append([]reason.Entry{reason.HealthFailed.Because("%s; it keeps running, not marked good", text).Entry(reason.Noted)}, r.conclude(f.Now)...)
}

// canFallBack reports whether the slot that GiveUp chose is still worth a reboot.
// An install by hand may have overwritten it since.
func (r *Record) canFallBack(slots slot.Snapshot) bool {
	if to := r.Observed.Boot.FallBackTo; to != "" {
		return r.proof(to) != nil
	}
	return slots.HasBootableSpare()
}

// Stay records that the device keeps running a slot that it had given up.
func (r *Record) Stay(now clock.Instant) []reason.Entry {
	boot := &r.Observed.Boot
	boot.Health, boot.FallBackTo = protocol.HealthFailed, ""
	why := reason.HealthFailed.Because("slot %s keeps running: another install has overwritten the slot that it was to fall back to", boot.Slot)
	return append([]reason.Entry{why.Entry(reason.Noted)}, r.conclude(now)...)
}

// conclude ends a written attempt whose slot has had its verdict.
func (r *Record) conclude(now clock.Instant) []reason.Entry {
	a, boot := r.Active(), r.Observed.Boot
	if a == nil || a.State != protocol.Written || !a.Booted || cmp.Or(a.Target, boot.Slot) != boot.Slot {
		return nil
	}
	switch boot.Health {
	case protocol.HealthPassed:
		if proof := r.proof(boot.Slot); proof != nil {
			proof.Attempt = a.ID
		}
		return []reason.Entry{a.become(protocol.Confirmed, r.HealthPassed(), now)}
	case protocol.HealthFailed:
		return []reason.Entry{a.become(protocol.Unhealthy, reason.HealthFailed.Because("slot %s failed its check, and no confirmed slot is left to fall back to", boot.Slot), now)}
	default:
		return nil
	}
}
