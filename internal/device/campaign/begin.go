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
	attempt.Before = f.Slots
	d := r.Desired
	d.Spent = min(d.Spent+1, d.Policy.Budget())
	// Whatever RAUC comes to say about the spare slot, it is no longer what passed.
	r.Observed.Proven = slices.DeleteFunc(r.Observed.Proven, func(proof Proof) bool { return proof.Slot != r.Observed.Boot.Slot })
	return attempt.become(protocol.Dispatched, reason.InstallStarted.Because(
		"generation %d is dispatched to RAUC; attempts left after this one: %d", d.Generation, d.Policy.Budget()-d.Spent), f.Now)
}

// NotStarted ends the attempt just dispatched, which RAUC certainly did not
// begin, and gives its share of the budget back.
func (r *Record) NotStarted(cause error, now clock.Instant) reason.Entry {
	r.Desired.Spent--
	return r.Active().become(protocol.Failed, reason.InstallNotStarted.Because("%v", cause), now)
}

// Satisfy records that the desired bundle already runs.
func (r *Record) Satisfy(id statement.AttemptID, f Facts) reason.Entry {
	attempt := r.begin(id, f)
	attempt.Target, attempt.Booted = r.Observed.Boot.Slot, true
	if proof := r.proof(attempt.Target); proof != nil {
		// The slot has a campaign again, so a confirmed stage that was ruled out may run.
		proof.Attempt, proof.Finished = id, false
	}
	return attempt.become(protocol.Satisfied, reason.AlreadyRunning.Because("every image of generation %d already runs; nothing is written", attempt.Generation), f.Now)
}

func (r *Record) begin(id statement.AttemptID, f Facts) *Attempt {
	d := r.Desired
	r.Attempts = append(r.Attempts[max(len(r.Attempts)+1-protocol.MaxAttemptsKept, 0):], Attempt{
		ID: id, Ticket: d.Ticket, Started: f.Now,
		Bundle: d.Artifact.SHA256, Transition: d.Transition, Manifest: f.Bundle.Manifest,
	})
	r.Hold = nil
	return r.last()
}
