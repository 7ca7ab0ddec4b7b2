package campaign

import (
	"cmp"
	"fmt"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Task is something for the agent to do.
type Task string

// The tasks. The agent keeps the lock through Dispatch and Activate, so that no
// supersession can be acknowledged between the decision and the act.
const (
	Inspect           Task = "inspect"
	AskProduct        Task = "ask-product"
	Satisfy           Task = "satisfy"
	MakeBootable      Task = "make-bootable"
	Dispatch          Task = "dispatch"
	Verify            Task = "verify"
	Activate          Task = "activate"
	Discard           Task = "discard"
	Reboot            Task = "reboot"
	CheckHealth       Task = "check-health"
	FailHealthCheck   Task = "fail-health-check"
	FallBack          Task = "fall-back"
	CancelFallBack    Task = "cancel-fall-back"
	RunBootStage      Task = "run-boot-stage"
	RunConfirmedStage Task = "run-confirmed-stage"
)

const (
	// installerRecheck covers a signal from RAUC that never comes.
	installerRecheck = 5 * time.Second
	// wallRecheck bounds a wait for a time of day, since the clock can be set meanwhile.
	wallRecheck = 30 * time.Second
)

// Step is what to do next: a task, or else a wait.
type Step struct {
	Do Task
	// Intent is the intent that the task serves, if it serves one.
	Intent IntentID
	// Slot is that of VerifySpare and ReuseSlot.
	Slot slot.Name
	// Question is that of AskProduct. A Reboot has it too, in case the answer has grown old by then.
	Question *Question
	// Hold is what stands in the way, if anything does.
	Hold *reason.Reason
	// Wait is how soon to look again. Zero means only when something happens.
	Wait time.Duration
}

// Next decides what to do, given a record that has observed the same facts.
func (r *Record) Next(f Facts, s Settings) Step {
	next := Step{Hold: r.BlockingHold()}
	concerns := []func(Facts, Settings) Step{r.awaitInstaller, r.nextForDownload}
	if f.Slots != nil {
		concerns = []func(Facts, Settings) Step{
			r.nextForAttempt, r.nextForBoot, r.nextForLink, r.nextForDesired, r.nextForDownload,
			r.nextForBootStage, r.nextForConfirmedStage, r.nextForUnhealthySlot,
		}
	}
	for _, concern := range concerns {
		step := concern(f, s)
		if step.Do != "" {
			return step
		}
		next.Hold = cmp.Or(next.Hold, step.Hold)
		sooner := next.Wait == 0 || step.Wait < next.Wait
		if step.Wait > 0 && sooner {
			next.Wait = step.Wait
		}
	}
	return next
}

// BlockingHold is a hold on all dispatch that the record shows by itself.
func (r *Record) BlockingHold() *reason.Reason {
	switch active := r.Active(); {
	case r.Reconciling():
		return r.reconcilingReason("the campaign ordering is not known")
	case active != nil && active.State == protocol.Unknown:
		return &active.Why
	case r.Desired != nil && r.Desired.ConflictingDigest != "":
		return r.Desired.conflictReason()
	}
	return nil
}

// SetHold saves what stands in the way, and returns an entry if that is news.
func (r *Record) SetHold(hold *reason.Reason) []reason.Entry {
	if hold == nil {
		r.Hold = nil
		return nil
	}
	if r.Hold != nil && *r.Hold == *hold {
		return nil
	}
	r.Hold = new(*hold)
	if r.Desired == nil {
		return []reason.Entry{hold.Entry(reason.Deferred)}
	}
	return []reason.Entry{r.Desired.entry(reason.Deferred, hold)}
}

// Activity words what a device with no task is doing.
func (r *Record) Activity() string {
	switch active := r.Active(); {
	case r.Hold != nil:
		return "held: " + r.Hold.Text
	case active != nil:
		return fmt.Sprintf("generation %d is %s", active.Generation, active.State)
	case r.MayDispatch() && r.Desired.plansReuse():
		return fmt.Sprintf("looking for the slot of generation %d", r.Mark())
	case r.MayDispatch():
		return fmt.Sprintf("fetching the bundle of generation %d", r.Mark())
	}
	return "nothing to do"
}

// awaitInstaller is the step while RAUC is busy or does not answer.
func (r *Record) awaitInstaller(f Facts, s Settings) Step {
	step := Step{Hold: f.Unreachable, Wait: installerRecheck}
	active := r.Active()
	writing := active != nil && active.State == protocol.Dispatched && active.Started.Boot == f.Now.Boot
	hasWork := active != nil || r.MayDispatch()
	switch {
	case writing && active.waits() && f.Unreachable == nil:
		if step.Hold = &active.Why; r.HoldsWaitingHook(active.ID) {
			step.Hold = r.heldStep(f).Hold
		}
		return step
	case writing && f.Now.AtLeastSince(active.Since) >= s.StallAfter:
		step.Hold = reason.InstallerStalled.Because("attempt %s is stalled: RAUC has not ended it within %v", active.ID, s.StallAfter)
		return step
	case f.Unreachable != nil:
	case writing && active.Superseded:
		step.Hold = r.activeAttemptHold(active)
	case !writing && hasWork:
		step.Hold = reason.InstallerBusy.Because("RAUC is busy with an install that Pawl did not dispatch")
	}
	if writing {
		step.Wait = min(step.Wait, s.StallAfter-f.Now.AtLeastSince(active.Since))
	}
	return step
}

func (r *Record) activeAttemptHold(active *Attempt) *reason.Reason {
	if r.Desired == nil || r.Desired.Action == statement.None {
		return reason.AwaitingWriter.Because("attempt %s of superseded generation %d is %s, and is left to end", active.ID, active.Generation, active.State)
	}
	return reason.AwaitingWriter.Because("generation %d waits for attempt %s of generation %d, which is %s", r.Mark(), active.ID, active.Generation, active.State)
}
