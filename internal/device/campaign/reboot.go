package campaign

import (
	"slices"
	"time"

	"pawl/internal/device/window"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

const (
	// rebootTimeout is how long a reboot_command that succeeded gets to take effect.
	rebootTimeout = 10 * time.Minute
	rebootRetry   = 30 * time.Second
)

// nextForAttempt takes a written attempt to its reboot, or out of the boot order.
func (r *Record) nextForAttempt(f Facts, s Settings) Step {
	a := r.Active()
	switch {
	case r.Discard != "":
		return Step{Do: Discard}
	case a == nil || a.State != protocol.Written || a.Booted || r.Reconciling():
		return Step{}
	case r.Held():
		return r.heldStep(f)
	}
	// A superseded attempt gets here only if it has no slot that could be withdrawn.
	inactive := a.Target != "" && a.PrimaryIn == ""
	if inactive && !a.completesGroup(*f.Slots) {
		return Step{Hold: reason.AwaitingActivation.Because(
			"the bundle wrote only children of slot %s, and the rest of that slot is not known to match what runs", a.Target).
			Then("if the slot is fit to boot: rauc status mark-active %s", a.Target)}
	}
	switch rebooted := a.PrimaryIn != "" && a.PrimaryIn != f.Now.Boot; {
	case inactive && a.StaleSlots != nil && !s.NoActivate && !a.Deactivated:
		return Step{Wait: installerRecheck, Hold: reason.AwaitingActivation.Because("the bundle's handler has not made slot %s primary", a.Target).
			Then("if the slot is fit to boot: rauc status mark-active %s", a.Target)}
	case rebooted:
		step := Step{Hold: reason.AwaitingReboot.Because("%s is written, and the device was started into a rescue system since", a.describeTarget())}
		if f.Slots.Primary == "" {
			step.Wait = badReadingRecheck
		}
		return step
	case !r.mayOverwriteSpare():
		return Step{} // Until it has its verdict, the running slot may be none to fall back to.
	}
	gate, closed := closedWindow(s.RebootWindows, f.Now, reason.AwaitingReboot, "reboot")
	if inactive && a.Deactivated && !s.NoActivate {
		closed = false // Only the hold kept it from being primary.
	}
	// A slot that is primary boots at the next power cut, whatever the window says.
	mayBootSoon := !closed || !inactive
	switch {
	case mayBootSoon && a.mustVerify(f):
		return Step{Do: Verify, Intent: a.IntentID}
	case closed:
		return gate
	case inactive:
		if step, waits := r.awaitBootable(f, s); waits {
			return step
		}
		return Step{Do: Activate, Intent: a.IntentID}
	}
	return r.reboot(RebootGate, a.IntentID, f, s, a.describeTarget()+" is written")
}

// completesGroup reports whether booting the target would run only this bundle
// and what runs already. A child-only bundle lands beside an old parent.
func (a *Attempt) completesGroup(slots slot.Snapshot) bool {
	target := slots.Find(a.Target)
	if a.Manifest == nil {
		rewritten := a.Before != nil && target.Installs > a.Before.Find(a.Target).Installs
		return rewritten || a.Deactivated
	}
	if a.Manifest.Has(target.Class) {
		return true
	}
	wasBootable := target.Good || a.Deactivated
	return wasBootable && !slices.ContainsFunc(slots.Slots, func(member slot.Slot) bool {
		leftAsItWas := slots.BootsWith(member) == a.Target && !a.Manifest.Has(member.Class)
		if !leftAsItWas {
			return false
		}
		asRunning := slot.Manifest{Images: []slot.Image{{Class: member.Class, Digest: member.Image}}}
		return member.Status != slot.OK || !isRunning(asRunning, slots)
	})
}

func (r *Record) reboot(gate Gate, intent IntentID, f Facts, s Settings, cause string) Step {
	if s.ManualReboot {
		return Step{Hold: reason.AwaitingReboot.Because("%s, and the reboot is left to the device's owner", cause)}
	}
	interval := rebootTimeout
	if f.Reboot.Failure != nil {
		interval = rebootRetry
	}
	step := f.Reboot.repeatAfter(Reboot, intent, f.Now, interval)
	if step.Do == "" {
		return step
	}
	if asking, waits := r.awaitProduct(gate, intent, f, s); waits {
		return asking
	}
	step.Question = r.question(gate, intent, f.Now, s)
	return step
}

// AwaitsReboot reports whether the active attempt is written, and is neither held nor to be withdrawn.
func (r *Record) AwaitsReboot() bool {
	a := r.Active()
	if a == nil || a.State != protocol.Written || r.MustWithdraw() || r.Held() {
		return false
	}
	// A hold may have come and gone.
	activated := a.Target == "" || a.PrimaryIn != ""
	return activated && r.Discard == ""
}

// Rebooting returns the entry that precedes a reboot. A fleet takes silence
// after it for a failure.
func (r *Record) Rebooting() reason.Entry {
	if r.Hold != nil && r.Hold.Code == reason.RebootDeferred {
		r.Hold = nil
	}
	// A one-shot flag need not show as primary.
	boot, active, into := &r.Observed.Boot, r.Active(), r.Observed.Slots.Primary
	if boot.Health == protocol.HealthFallingBack {
		boot.Leaving, into = true, r.fallBackSlot()
	} else if active != nil && active.Target != "" {
		into = active.Target
	}
	why := reason.Rebooting.Because("rebooting into slot %s", into)
	if active != nil {
		return active.entry(reason.Noted, why)
	}
	return why.Entry(reason.Noted)
}

// Activated records that the agent made the active attempt's target primary.
func (r *Record) Activated(now clock.Instant) { r.Active().PrimaryIn = now.Boot }

// closedWindow returns the wait for a recurring local window, if it is closed.
func closedWindow(schedule window.Schedule, now clock.Instant, code reason.Code, act string) (gate Step, closed bool) {
	if schedule.Always() {
		return Step{}, false
	}
	if schedule.Err() != nil {
		return Step{Hold: reason.Of(schedule.Err()), Wait: wallRecheck}, true
	}
	if !now.Trusted {
		return untrustedClock("the " + act + " window"), true
	}
	wait := schedule.NextOpen(now.Wall).Sub(now.Wall)
	return Step{Hold: code.Because("the %s waits for its window (%s)", act, schedule), Wait: min(wait, wallRecheck)}, wait > 0
}

func untrustedClock(gate string) Step {
	return Step{Hold: reason.ClockUntrusted.Because("%s needs the time, and the clock is not synchronised", gate), Wait: wallRecheck}
}
