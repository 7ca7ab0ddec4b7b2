package campaign

import (
	"cmp"
	"time"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// This file is about a precondition that says "later". A hook waits where it stands, since RAUC
// would write the slot again to call it again. A stage is run again. Either way the attempt
// carries the wait as its reason, which every Pawl reports, and is given back if it ends there.

const (
	// maxStageWait bounds the wait of a new slot's boot stage unless max_deferral does.
	// A release whose precondition can never pass must still be left.
	maxStageWait = 24 * time.Hour
	// laterDivisor makes the pause between runs of a stage grow with its wait: each run repeats its queries.
	laterDivisor = 8
)

func (a *Attempt) waits() bool { return a.Why.Code == reason.EffectLater }

// noteWait sets why the attempt waits, or with nil that it no longer does. It returns an entry if that is news.
func (a *Attempt) noteWait(why *reason.Reason, now clock.Instant) []reason.Entry {
	switch {
	case a.waits() == (why != nil):
		return nil
	case why != nil:
		a.Why, a.Since = *why, now
		return nil // The hold says so.
	}
	a.Why, a.Since = *reason.EffectResumed.Because("generation %d no longer waits for a precondition", a.Generation), now
	return []reason.Entry{a.entry(reason.Noted, &a.Why)}
}

// NoteHookWait is noteWait for the hook of a dispatched attempt.
func (r *Record) NoteHookWait(id statement.AttemptID, why *reason.Reason, now clock.Instant) []reason.Entry {
	if a := r.Attempt(id); a != nil && a.State == protocol.Dispatched {
		return a.noteWait(why, now)
	}
	return nil
}

// HoldsWaitingHook reports whether the fleet has held the device since the dispatch. An
// older hold is one that the first release's agent has overlooked, and would never lift.
func (r *Record) HoldsWaitingHook(id statement.AttemptID) bool {
	return r.Held() && r.FleetHold.During == id
}

// refundWait gives back an install that broke off while its hook waited, as in a power cut.
func (r *Record) refundWait(a *Attempt, why *reason.Reason) *reason.Reason {
	if !a.waits() || a.NeverOpened || !r.IsDesired(a.IntentID) {
		return why
	}
	r.Desired.AttemptsUsed--
	return reason.AttemptGivenBack.Because("the install ended while it waited, so the attempt is given back: %s", a.Why.Text)
}

// refundStageWait is refundWait for a slot that was left while its boot stage waited. It returns nil for any other.
func (r *Record) refundStageWait(a *Attempt, booted slot.Name) *reason.Reason {
	if !a.waits() || a.Link.Failure != "" || r.timesGivenBack(a.IntentID) >= maxGivenBack {
		return nil
	}
	if r.countsForDesired(a) {
		r.Desired.AttemptsUsed = max(r.Desired.AttemptsUsed-1, 0)
	}
	return reason.AttemptGivenBack.Because("the device came back to slot %s while its boot stage waited, so the attempt is given back: %s", booted, a.Why.Text)
}

func (c CommandResult) saidLater() bool {
	return c.Failure != nil && c.Failure.Code == reason.EffectLater
}

// pause is the time between runs of a stage that fails: usual, unless it only waits.
func (c CommandResult) pause(usual time.Duration, s Settings) time.Duration {
	if !c.saidLater() {
		return usual
	}
	return max(min(c.At.AtLeastSince(c.FailingSince)/laterDivisor, stageRetry), s.ReadyInterval)
}

// observeStageWait follows the wait of the boot stage in a slot that is being checked.
func (r *Record) observeStageWait(f Facts) []reason.Entry {
	boot := &r.Observed.Boot
	if boot.Health != protocol.HealthChecking || !f.Health.ranFor(IntentID{}, f.Now) {
		return nil
	}
	var why *reason.Reason
	if f.Health.saidLater() && !boot.BootStagePassed {
		why = f.Health.Failure
	}
	if boot.StageWaits && why == nil {
		boot.StageWaitEnded = f.Now
	}
	boot.StageWaits = why != nil
	if a := r.Active(); a != nil && a.State == protocol.Written && a.Booted {
		return a.noteWait(why, f.Now)
	}
	return nil
}

// timeLeftForCheck is what the running slot has left of health_deadline, which starts anew after its boot stage has waited.
func (r *Record) timeLeftForCheck(now clock.Instant, s Settings) time.Duration {
	boot := r.Observed.Boot
	elapsed := now.AtLeastSince(boot.Since)
	left := s.HealthDeadline - elapsed
	waitLeft := cmp.Or(s.Gates[InstallGate].MaxDeferral, maxStageWait) - elapsed
	switch {
	case boot.StageWaits && r.hasNewerWork():
		return left
	case boot.StageWaits:
		return max(left, waitLeft)
	case boot.StageWaitEnded.Boot != "":
		return min(s.HealthDeadline-now.AtLeastSince(boot.StageWaitEnded), s.HealthDeadline+waitLeft)
	}
	return left
}

// hasNewerWork reports whether an intent waits for the running slot's verdict, or has cancelled its attempt.
func (r *Record) hasNewerWork() bool {
	active := r.Active()
	return r.MayDispatch() || (active != nil && active.Superseded)
}
