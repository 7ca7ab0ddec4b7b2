package campaign

import (
	"time"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const (
	// stageRetry is the delay between runs of a stage that fails on a confirmed slot.
	stageRetry = 5 * time.Minute
	// firstCheckInRecheck covers a wake-up from the link that never comes.
	firstCheckInRecheck = 5 * time.Second
)

// stageGate is whether the confirmed stage may run.
type stageGate int

const (
	stageOpen stageGate = iota
	// stageWaits means that its turn has not come.
	stageWaits
	// stageOwed means that nothing shows that its release is wanted.
	stageOwed
	// stageHeld means that it is owed only because the fleet holds the device.
	stageHeld
)

// gateConfirmedStage is the one rule on whether the confirmed stage may run, for
// the agent and for pawl hook confirmed, at its start and before each of its effects.
// Unless the gate is open, cause says why not.
func (r *Record) gateConfirmedStage(now clock.Instant) (gate stageGate, cause string) {
	gate, cause = r.gateStageByEvidence(now)
	if gate == stageOpen && r.holdsStage(r.confirmedSlot(r.Observed.Boot.Slot)) {
		return stageHeld, r.FleetHold.Why.Text
	}
	return gate, cause
}

func (r *Record) gateStageByEvidence(now clock.Instant) (gate stageGate, cause string) {
	boot := r.Observed.Boot
	watched := boot.Since.Boot == now.Boot
	confirmed, active := r.confirmedSlot(boot.Slot), r.Active()
	switch {
	case !watched && r.hasNeverInstalled():
		return stageOpen, "" // There is no agent to ask, so the caller vouches for the check.
	case !watched || confirmed == nil || boot.Health != protocol.HealthPassed:
		return stageWaits, "the running slot has not been confirmed in this boot"
	case active != nil:
		return stageWaits, "attempt " + string(active.ID) + " is " + string(active.State)
	case confirmed.StageRequested:
		return stageOpen, ""
	case r.LedgerBehind:
		return stageOwed, "the fleet has found that the ledger went back in time, so its effects may have run already"
	}
	if doubt := r.doubtThatWanted(confirmed); doubt != "" {
		return stageOwed, doubt
	}
	return stageOpen, ""
}

// hasNeverInstalled reports whether no attempt can have written any slot, as on a device with only the hook.
func (r *Record) hasNeverInstalled() bool {
	trustsNobody := r.Domain == statement.Domain{} && r.Observed.Boot.Slot == ""
	intact := r.ID != "" && !r.PastLost && !r.Reconciling()
	if len(r.Attempts) > 0 {
		return false
	}
	return trustsNobody || intact
}

// doubtThatWanted is empty if there is evidence that the release in the running slot is wanted.
func (r *Record) doubtThatWanted(confirmed *ConfirmedSlot) string {
	a := r.BootedAttempt()
	if a != nil && !a.coversTarget(r.Observed.Slots) {
		a = r.installerOfBooted() // A bootloader's update says nothing of the release.
	}
	linkLost := confirmed.Attempt != "" && r.Attempt(confirmed.Attempt) == nil
	switch writer := r.writerOf(confirmed.Slot); {
	case r.Reconciling():
		return "the device has lost its place in the order of campaigns"
	case a == nil && writer != nil:
		return "attempt " + string(writer.ID) + " may have written the slot, and is " + string(writer.State)
	case a == nil && !linkLost && r.cameFromOutside(confirmed.Slot):
		return ""
	case a == nil:
		return "the record of what installed the slot is lost"
	case r.Desired == nil:
		return "no intent has named its bundle since the handover"
	case r.Desired.ConflictingDigest != "":
		return "two intents have the desired generation"
	case r.IsDesired(a.IntentID):
		return ""
	case r.Desired.Action == statement.Install && r.Desired.Artifact.SHA256 == a.Bundle:
		return "the intent that names its bundle again has not passed its gates"
	}
	return "its campaign is superseded"
}

// nextForBootStage makes up for a boot stage that had no ledger, or was told "later". The next boot may be years away.
func (r *Record) nextForBootStage(f Facts, s Settings) Step {
	if boot := r.Observed.Boot; !boot.BootStageOwed || boot.Health != protocol.HealthPassed || !f.HasLedger || r.Active() != nil {
		return Step{}
	}
	return f.BootStage.repeatAfter(RunBootStage, IntentID{}, f.Now, f.BootStage.pause(stageRetry, s))
}

// nextForConfirmedStage runs the confirmed stage of effects, once for each confirmed slot.
func (r *Record) nextForConfirmedStage(f Facts, s Settings) Step {
	confirmed := r.PendingConfirmedStage()
	gate, _ := r.gateConfirmedStage(f.Now)
	if confirmed == nil || gate == stageWaits || gate == stageOwed {
		return Step{Hold: r.stageAwaitsOwner(f, s)}
	}
	if r.Observed.Boot.BootStageOwed && f.BootStage.saidLater() {
		return Step{} // The stages keep their order.
	}
	if wait := f.Stage.Soak - f.Now.AtLeastSince(confirmed.Since); wait > 0 {
		return Step{Wait: wait}
	}
	if gate == stageHeld && f.Stage.HasEffects {
		return r.heldStep(f)
	} else if gate == stageHeld {
		return Step{}
	}
	if step := r.awaitFleetWord(confirmed, f, s); step.Wait > 0 {
		return step
	}
	var intent IntentID
	if attempt := r.BootedAttempt(); attempt != nil {
		intent = attempt.IntentID
	}
	if f.ConfirmedStage.Failure == nil {
		return Step{Do: RunConfirmedStage, Intent: intent}
	}
	return f.ConfirmedStage.repeatAfter(RunConfirmedStage, intent, f.Now, f.ConfirmedStage.pause(stageRetry, s))
}

// stageAwaitsOwner says so if only the owner's word for this boot can lead on to the stage, and is overdue.
func (r *Record) stageAwaitsOwner(f Facts, s Settings) *reason.Reason {
	boot := r.Observed.Boot
	if r.SlotWithStageLeft() == nil || !f.Stage.HasEffects || !s.ExternalConfirm || boot.Health != protocol.HealthFailed {
		return nil
	}
	return reason.AwaitingHealth.Because("slot %s is not confirmed in this boot, so its confirmed stage has not run", boot.Slot).
		Then("if it is healthy, run pawl confirm; if not, send a release that works")
}

// awaitFleetWord gives the fleet a chance to say that the state went back to before the stage ran.
// State that went back past an install takes that for a foreign one, so such a slot waits longer.
func (r *Record) awaitFleetWord(confirmed *ConfirmedSlot, f Facts, s Settings) Step {
	link := f.Link
	switch {
	case !f.Stage.HasEffects || !link.HasFleet || link.Reached || s.Offline:
		return Step{}
	case link.Failure == nil:
		return Step{Wait: firstCheckInRecheck}
	case !r.runsForeignInstall() || confirmed.StageRequested:
		return Step{}
	}
	return Step{Wait: s.LinkDeadline - f.Now.AtLeastSince(link.FailingSince), Hold: reason.StageAwaitsFleet.Because(
		"the confirmed stage of slot %s waits up to %v for the fleet, which would know if it has run already", confirmed.Slot, s.LinkDeadline)}
}

func (r *Record) runsForeignInstall() bool {
	return r.BootedAttempt() == nil && r.Observed.Slots.Booted().Installs > 0
}

// noteLedgerBehind keeps the fleet's word, so that it outlasts a restart with no link.
func (r *Record) noteLedgerBehind(link Link) {
	if link.LedgerBehind && !r.LedgerBehind {
		for i := range r.Observed.ConfirmedSlots {
			r.Observed.ConfirmedSlots[i].StageRequested = false // The request may have come back with the state.
		}
	}
	if link.LedgerBehind || link.Reached {
		r.LedgerBehind = link.LedgerBehind
	}
}

// NoteOwedStage saves whether the running slot is owed its confirmed stage, so
// that a status can show it. It returns an entry if that is news.
func (r *Record) NoteOwedStage(f Facts) []reason.Entry {
	confirmed := r.PendingConfirmedStage()
	if confirmed == nil {
		return nil
	}
	switch gate, cause := r.gateConfirmedStage(f.Now); {
	case gate == stageOpen || !f.Stage.HasEffects:
		confirmed.StageOwed = nil
	case gate != stageWaits && !reason.Equal(confirmed.StageOwed, r.owedReason(gate, cause)):
		if confirmed.StageOwed = r.owedReason(gate, cause); gate == stageHeld {
			return []reason.Entry{confirmed.StageOwed.Entry(reason.Deferred)}
		}
		return []reason.Entry{confirmed.StageOwed.Entry(reason.Superseded)}
	}
	return nil
}

func (r *Record) owedReason(gate stageGate, cause string) *reason.Reason {
	why := reason.StageSkipped.Because("the confirmed stage of slot %s is owed: %s", r.Observed.Boot.Slot, cause)
	if gate == stageHeld {
		return reason.StageHeld.Because("%s", why.Text)
	}
	if r.LedgerBehind {
		return why.Then("reconcile the device from the fleet's queue")
	}
	return why
}

// OwedStage says why the running slot's confirmed stage has not run, if it lacks only evidence.
func (r *Record) OwedStage() *reason.Reason {
	if confirmed := r.SlotWithStageLeft(); confirmed != nil {
		return confirmed.StageOwed
	}
	return nil
}

// RequestStage takes an operator's word that the running release is wanted. It
// holds until the stage has run or a newer intent is accepted.
func (r *Record) RequestStage(by, because string, now clock.Instant) reason.Entry {
	confirmed := r.confirmedSlot(r.Observed.Boot.Slot)
	gate, cause := r.gateConfirmedStage(now)
	if gate == stageWaits || (gate == stageHeld && confirmed == nil) {
		return reason.NotApplicable.Because("%s, so the confirmed stage cannot run yet", cause).Entry(reason.Rejected)
	}
	mayAwaitFleet := r.PendingConfirmedStage() != nil && r.runsForeignInstall() && !confirmed.StageRequested
	hasRun := gate == stageHeld && confirmed.ConfirmedStageDone
	if hasRun || (gate == stageOpen && !mayAwaitFleet) {
		return reason.AlreadyAccepted.Because("the confirmed stage is not owed: it has run, or will by itself").Entry(reason.Duplicate)
	}
	// The first release called a stage done that it had ruled out.
	confirmed.StageRequested, confirmed.StageOwed, confirmed.ConfirmedStageDone = true, nil, false
	if r.Held() {
		r.FleetHold.StageRequested = true
	}
	return reason.StageRequested.Because("%s asked for the confirmed stage of slot %s: %s", by, confirmed.Slot, because).Entry(reason.Accepted)
}

// CheckConfirmedStage is the gate as a hook runner meets it. It returns the refusal, if there is one.
func (r *Record) CheckConfirmedStage(now clock.Instant) *reason.Reason {
	switch gate, cause := r.gateConfirmedStage(now); gate {
	case stageWaits:
		return reason.CheckRefused.Because("%s; the agent runs the confirmed stage itself when its turn comes", cause).Then("pawl status")
	case stageOwed, stageHeld:
		owed := r.owedReason(gate, cause)
		return reason.EffectSuperseded.Because("%s", owed.Text).Then("%s", owed.Next)
	default:
		return nil
	}
}

// SlotWithStageLeft returns the running slot if it has passed its check in some boot, and its confirmed stage has not run.
func (r *Record) SlotWithStageLeft() *ConfirmedSlot {
	if confirmed := r.confirmedSlot(r.Observed.Boot.Slot); confirmed != nil && !confirmed.ConfirmedStageDone {
		return confirmed
	}
	return nil
}

// PendingConfirmedStage returns the running slot while it is confirmed and its confirmed stage is to come.
func (r *Record) PendingConfirmedStage() *ConfirmedSlot {
	if r.Observed.Boot.Health == protocol.HealthPassed {
		return r.SlotWithStageLeft()
	}
	return nil
}

// FinishConfirmedStage records that the confirmed stage of the running slot has run.
func (r *Record) FinishConfirmedStage() {
	if confirmed := r.PendingConfirmedStage(); confirmed != nil {
		confirmed.ConfirmedStageDone, confirmed.StageOwed = true, nil
	}
}
