package campaign

import (
	"slices"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Dispatch begins an attempt, after Next has returned that task for these facts.
func (r *Record) Dispatch(id statement.AttemptID, f Facts) reason.Entry {
	attempt := r.begin(id, f)
	attempt.Before, attempt.Streamed = f.Slots, f.Bundle.Streamed
	d := r.Desired
	d.AttemptsUsed = min(d.AttemptsUsed+1, d.Policy.Budget())
	// Whatever RAUC comes to say about the spare slot, it is no longer what passed.
	r.Observed.ConfirmedSlots = slices.DeleteFunc(r.Observed.ConfirmedSlots, func(confirmed ConfirmedSlot) bool { return confirmed.Slot != r.Observed.Boot.Slot })
	return attempt.setState(protocol.Dispatched, reason.InstallStarted.Because(
		"generation %d is dispatched to RAUC; attempts left after this one: %d", d.Generation, d.Policy.Budget()-d.AttemptsUsed), f.Now)
}

// NotStarted ends the attempt just dispatched, which RAUC certainly did not
// begin, and gives its share of the budget back.
func (r *Record) NotStarted(cause error, now clock.Instant) reason.Entry {
	r.Desired.AttemptsUsed--
	return r.Active().setState(protocol.Failed, reason.InstallNotStarted.Because("%v", cause), now)
}

func (r *Record) begin(id statement.AttemptID, f Facts) *Attempt {
	d := r.Desired
	r.makeRoomForAttempt()
	r.Attempts = append(r.Attempts, Attempt{
		ID: id, IntentID: d.IntentID, Started: f.Now,
		Bundle: d.Artifact.SHA256, Transition: d.Transition, Manifest: f.Bundle.Manifest,
	})
	r.Hold = nil
	return r.last()
}
