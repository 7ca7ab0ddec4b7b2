package campaign

import (
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// stageRetry is the pause between runs of a confirmed stage that fails.
const stageRetry = 5 * time.Minute

// nextForStage runs the confirmed stage of effects, once for each confirmed slot.
func (r *Record) nextForStage(f Facts, _ Settings) Step {
	proof := r.Unfinished()
	if proof == nil {
		return Step{}
	}
	attempt := r.Attempt(proof.Attempt)
	switch {
	case attempt != nil && !r.Desires(attempt.Ticket), attempt == nil && proof.Attempt != "":
		return Step{Do: SkipStage}
	case attempt == nil && r.Mark() > 0 && r.Desired.Reconciled:
		return Step{Do: SkipStage} // Whether this slot was recalled was lost with the record.
	case r.Active() != nil || r.StandingHold() != nil:
		return Step{}
	}
	if wait := f.Soak - f.Now.AtLeastSince(proof.Since); wait > 0 {
		return Step{Wait: wait}
	}
	var ticket Ticket
	if attempt != nil {
		ticket = attempt.Ticket
	}
	if f.Stage.Failure == nil {
		return Step{Do: RunStage, Ticket: ticket}
	}
	return f.Stage.again(RunStage, ticket, f.Now, stageRetry)
}

// Unfinished returns the running slot's proof while its confirmed stage is to come.
func (r *Record) Unfinished() *Proof {
	if proof := r.proof(r.Observed.Boot.Slot); proof != nil && !proof.Finished && r.Observed.Boot.Health == protocol.HealthPassed && !r.Reconciling() {
		return proof
	}
	return nil
}

// SkipStage rules out the confirmed stage of the running slot.
func (r *Record) SkipStage() reason.Entry {
	r.Unfinished().Finished = true
	return reason.StageSkipped.Because("the confirmed stage of slot %s is not run: its campaign is superseded", r.Observed.Boot.Slot).Entry(reason.Superseded)
}
