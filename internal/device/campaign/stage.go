package campaign

import (
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// confirmedStageRetry is the delay between runs of a confirmed stage that fails.
const confirmedStageRetry = 5 * time.Minute

// stageCaller is who asks whether the confirmed stage may run.
type stageCaller int

const (
	// scheduler is the agent, about to start the stage of a confirmed slot.
	scheduler stageCaller = iota
	// runnerWithAttempt is the hook runner, told which attempt the stage is for.
	runnerWithAttempt
	// runnerWithoutAttempt is the hook runner in pawl hook confirmed, or on a slot that Pawl did not install.
	runnerWithoutAttempt
)

// stageGate is whether the confirmed stage may run.
type stageGate int

const (
	stageOpen stageGate = iota
	// stageWaits means not now.
	stageWaits
	// stageSuperseded means that its release is not known to be wanted.
	stageSuperseded
)

// gateConfirmedStage is the one rule on whether the confirmed stage may run.
// attempt is empty for a slot that no attempt is known to have installed.
func (r *Record) gateConfirmedStage(attempt statement.AttemptID, caller stageCaller) stageGate {
	switch {
	case caller == runnerWithoutAttempt && r.Active() != nil:
		return stageWaits
	case r.isSuperseded(attempt):
		return stageSuperseded
	case caller != scheduler:
		// The runner also serves a device with no agent, whose record knows nothing of its slots.
		return stageOpen
	case attempt == "" && r.Mark() > 0 && r.Desired.Reconciled:
		return stageSuperseded // Whether this slot was recalled was lost with the record.
	case r.Active() != nil || r.BlockingHold() != nil:
		return stageWaits
	}
	return stageOpen
}

// nextForConfirmedStage runs the confirmed stage of effects, once for each confirmed slot.
func (r *Record) nextForConfirmedStage(f Facts, _ Settings) Step {
	confirmed := r.PendingConfirmedStage()
	if confirmed == nil {
		return Step{}
	}
	switch r.gateConfirmedStage(confirmed.Attempt, scheduler) {
	case stageSuperseded:
		return Step{Do: SkipConfirmedStage}
	case stageWaits:
		return Step{}
	case stageOpen:
	}
	if wait := f.Soak - f.Now.AtLeastSince(confirmed.Since); wait > 0 {
		return Step{Wait: wait}
	}
	var intent IntentID
	if attempt := r.Attempt(confirmed.Attempt); attempt != nil {
		intent = attempt.IntentID
	}
	if f.ConfirmedStage.Failure == nil {
		return Step{Do: RunConfirmedStage, Intent: intent}
	}
	return f.ConfirmedStage.repeatAfter(RunConfirmedStage, intent, f.Now, confirmedStageRetry)
}

// AdmitConfirmedStage is StageOwner for a hook runner that is about to run the
// confirmed stage. It also returns the refusal, if there is one.
func (r *Record) AdmitConfirmedStage(named statement.AttemptID) (EffectOwner, *reason.Reason) {
	owner, caller := r.StageOwner(named), runnerWithAttempt
	if named == "" {
		caller = runnerWithoutAttempt
	}
	switch r.gateConfirmedStage(owner.Attempt, caller) {
	case stageSuperseded:
		return owner, supersededReason(owner.Attempt, "confirmed")
	case stageWaits:
		return EffectOwner{}, reason.CheckRefused.Because(
			"attempt %s is not confirmed; the agent runs the confirmed stage itself once it is", r.Active().ID).Then("pawl status")
	default:
		return owner, nil
	}
}

// PendingConfirmedStage returns the running slot while it is confirmed and its confirmed stage is to come.
func (r *Record) PendingConfirmedStage() *ConfirmedSlot {
	if confirmed := r.confirmedSlot(r.Observed.Boot.Slot); confirmed != nil && !confirmed.ConfirmedStageDone && r.Observed.Boot.Health == protocol.HealthPassed && !r.Reconciling() {
		return confirmed
	}
	return nil
}

// FinishConfirmedStage records that the confirmed stage of the running slot has run.
func (r *Record) FinishConfirmedStage() {
	if confirmed := r.PendingConfirmedStage(); confirmed != nil {
		confirmed.ConfirmedStageDone = true
	}
}

// SkipConfirmedStage rules out the confirmed stage of the running slot.
func (r *Record) SkipConfirmedStage() reason.Entry {
	r.PendingConfirmedStage().ConfirmedStageDone = true
	return reason.StageSkipped.Because("the confirmed stage of slot %s is not run: its campaign is superseded", r.Observed.Boot.Slot).Entry(reason.Superseded)
}
