package campaign

import (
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
	r.dropProofOfSpare(*f.Slots, attempt.Manifest)
	r.Observed.Boot.Activated = Activation{} // RAUC may lose the count that would show the next one.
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
	r.Hold, d.DownloadDeferral, d.InstallDeferral = nil, Deferral{}, Deferral{}
	return r.last()
}
