package campaign

import (
	"fmt"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// recordOutcome ends the dispatched state, now that RAUC answers as not busy.
func (r *Record) recordOutcome(a *Attempt, f Facts, s Settings) reason.Entry {
	e := newEvidence(*a.Before, *f.Slots, a.Manifest)
	if succeeded := a.Receipt || (f.Completion != nil && f.Completion.Succeeded); succeeded && e.target == "" {
		e.target = e.handlerTarget()
	}
	a.Target = e.target
	state, why := a.outcome(e, f, s)
	// The slots may show another install's work, or before 1.11 hide what it has torn.
	mayBeOverwritten := a.ForeignInstallSeen && a.Target != "" && a.Target != f.Slots.Booted().Name
	if state == protocol.Written && mayBeOverwritten {
		state, why = protocol.Unknown, reason.EvidenceConflict.Because(
			"the outcome of attempt %s is unknown: another install ran after the restart, and may have written slot %s", a.ID, a.Target)
	}
	// The bootloader may have passed over the slot that was written, for one that was not.
	if state == protocol.Written && f.Now.Boot != a.Started.Boot && e.targetIsGuess() {
		state, why = protocol.Unknown, reason.EvidenceConflict.Because(
			"the outcome of attempt %s is unknown: RAUC had several slots to choose from, and has no record of slot %s", a.ID, a.Target)
	}
	a.ForeignInstallSeen = false
	r.dropProofsAfter(e, state)
	switch state {
	case protocol.Written:
		if e.activated() {
			a.PrimaryIn = a.Started.Boot
		}
	case protocol.Unknown:
		why = a.withResolveHint(why)
	default:
		a.NotInSlot = e.untouched()
		r.refundStoppedAttempt(a, f)
		r.refundUnopenedStream(a, e, f)
		why = r.refundWait(a, why)
		// RAUC leaves the parent bootable when it fails on a child-only bundle.
		if a.Target != "" && e.groupChanged(a.Target) && (e.skipsActivation() || f.Slots.Find(a.Target).Good) {
			r.Discard = a.Target
		}
		if f.Effects != "" {
			why = why.Code.Because("%s; %s", reason.Clip(why.Text, reason.MaxTextBytes/2), f.Effects)
		}
	}
	return a.setState(state, why, f.Now)
}

func (a *Attempt) outcome(e *evidence, f Facts, s Settings) (protocol.AttemptState, *reason.Reason) {
	completion := f.Completion
	written := func(how string) (protocol.AttemptState, *reason.Reason) {
		return protocol.Written, reason.InstallFinished.Because("%s is written: %s", a.describeTarget(), how)
	}
	needsNoActivation := e.skipsActivation() || s.NoActivate || e.after.Booted().Name == a.Target
	switch {
	case completion != nil && completion.Succeeded:
		return written("RAUC reported success")
	case completion != nil && e.bundleWritten() && e.activated():
		return written("it is whole and primary, though RAUC then reported: " + completion.Error)
	case completion != nil && e.slotWithForeignWrite() == "" && e.slotWrittenTwice() == "":
		// Another install would hide whether the failure came only after the slot was made primary.
		return protocol.Failed, reason.InstallFailed.Because("RAUC failed: %s", completion.Error)
	case a.Receipt:
		return written("the post-install handler left its receipt")

	case e.slotWithLostStatus() != "":
		return protocol.Unknown, reason.EvidenceConflict.Because("the outcome of attempt %s is unknown: RAUC has lost the status of slot %s", a.ID, e.slotWithLostStatus())
	case e.slotWithForeignWrite() != "":
		return protocol.Unknown, reason.EvidenceConflict.Because("the outcome of attempt %s is unknown: another install has since written slot %s", a.ID, e.slotWithForeignWrite())
	case e.activated() && !e.bundleWritten():
		return protocol.Unknown, reason.EvidenceConflict.Because("the outcome of attempt %s is unknown: slot %s was made primary, and RAUC does not show the bundle in it", a.ID, a.Target)
	case e.activated() && e.onlyBooted():
		return protocol.Unknown, reason.EvidenceConflict.Because("the outcome of attempt %s is unknown: slot %s held the bundle before, and may have been chosen in the boot menu", a.ID, a.Target)
	case e.activated() && f.Now.Boot != a.Started.Boot && e.awaitsBoot():
		// A slot that this attempt had made primary would have been booted, or lost its place.
		return protocol.Unknown, reason.EvidenceConflict.Because("the outcome of attempt %s is unknown: slot %s is primary and was not booted, so a later install may have written it", a.ID, a.Target)

	case e.activated():
		return written("RAUC's reply was lost, and the slots show the finished install")
	case e.everyImage(e.rewritten) && needsNoActivation:
		return written("RAUC's reply was lost, and the slots show every image written")
	case e.slotWrittenTwice() != "":
		return protocol.Unknown, reason.EvidenceConflict.Because("the outcome of attempt %s is unknown: another install has since begun on slot %s", a.ID, e.slotWrittenTwice())
	case e.failure() != "":
		return protocol.Failed, reason.InstallFailed.Because("RAUC failed: %s", e.failure())
	}
	return protocol.Interrupted, reason.InstallInterrupted.Because("the install was interrupted: RAUC is idle, and the slots show no finished install")
}

func (a *Attempt) withResolveHint(why *reason.Reason) *reason.Reason {
	return why.Then("check slot %s, then run: pawl attempt resolve %s --done|--not-done --reason TEXT", a.Target, a.ID)
}

// describeTarget words where the attempt wrote.
func (a *Attempt) describeTarget() string {
	if a.Target == "" {
		return "the bundle"
	}
	return "slot " + string(a.Target)
}

// trackWritten tracks a written attempt through its reboot.
func (r *Record) trackWritten(a *Attempt, previous, slots slot.Snapshot, now clock.Instant) []reason.Entry {
	booted := slots.Booted().Name
	boot := &r.Observed.Boot
	isPrimary := slots.Primary == a.Target
	activated := booted == a.Target || boot.activatedSpare() == a.Target || (isPrimary && !slots.PassesOverBooted())
	if a.PrimaryIn == "" && a.Target != "" && activated {
		a.PrimaryIn = now.Boot
	}
	if a.PrimaryIn == now.Boot && booted != a.Target && boot.Activated.Slot == "" {
		boot.Activated = Activation{Slot: a.Target, InThisBoot: true} // RAUC has not counted it.
	}
	target := slots.Find(a.Target)
	otherInstallEnded := target.Installs > previous.Find(a.Target).Installs
	// An install that broke off has taken an activated slot out of the boot order.
	bootOrderWouldTell := target.Status != "" && a.PrimaryIn != ""
	if otherInstallEnded || bootOrderWouldTell {
		brokeOff := a.ForeignInstallSeen && !target.Good && !isPrimary
		a.MayBeTorn = !otherInstallEnded && (a.MayBeTorn || brokeOff)
		a.ForeignInstallSeen = false
	}
	discarding := r.Discard != "" && booted != a.Target
	rebootedSinceActivation := a.PrimaryIn != "" && a.PrimaryIn != now.Boot
	statusLost := a.statusLost(previous, slots)
	mayBeMisread := slots.Primary == "" && now.AtLeastSince(boot.Since) < badReadingTimeout
	switch {
	case a.overwritten(slots):
		if r.Discard == a.Target {
			r.Discard = ""
		}
		return []reason.Entry{a.setState(protocol.Withdrawn, reason.SlotOverwritten.Because("another install overwrote slot %s before it was confirmed", a.Target), now)}
	case a.Target == "":
		a.Booted = now.Boot != a.Started.Boot
	case a.ForeignInstallSeen && a.Verdict == "" && !discarding:
		return []reason.Entry{a.setState(protocol.Unknown, a.withResolveHint(reason.EvidenceConflict.Because(
			"the outcome of attempt %s is unknown: another install began before slot %s booted, and RAUC does not show what it did", a.ID, a.Target)), now)}
	case booted == a.Target:
		a.Booted = true
	case statusLost && r.isDeactivating(a):
		return a.doubtForgottenSlot(now)
	case r.Discard != "":
		// The withdrawal goes on, whether or not there was a boot in between.
	case a.Barred:
		r.Discard = a.Target // It has booted after all, and the device is back.
	case boot.inRescue() && (isPrimary || mayBeMisread) && !a.Booted:
		// Somebody has chosen the rescue system, and the target has yet to be tried.
	case a.Booted || rebootedSinceActivation:
		r.Discard = a.Target
		return []reason.Entry{a.setState(protocol.RolledBack, r.rollbackReason(a, booted), now)}
	case statusLost && a.PrimaryIn == "":
		return a.doubtForgottenSlot(now)
	}
	return r.endBootedAttempt(now)
}

// statusLost reports whether RAUC has just forgotten a target that is still meant to boot, and has no verdict.
func (a *Attempt) statusLost(previous, slots slot.Snapshot) bool {
	return a.Verdict == "" && !a.Superseded && previous.Find(a.Target).Status == slot.OK && slots.Find(a.Target).Status == ""
}

// doubtForgottenSlot keeps Pawl from activating a slot that anybody may have half overwritten.
func (a *Attempt) doubtForgottenSlot(now clock.Instant) []reason.Entry {
	return []reason.Entry{a.setState(protocol.Unknown, a.withResolveHint(reason.EvidenceConflict.Because(
		"the outcome of attempt %s is unknown: RAUC lost the status of slot %s before it was activated", a.ID, a.Target)), now)}
}

func (r *Record) rollbackReason(a *Attempt, booted slot.Name) *reason.Reason {
	if why := r.refundStageWait(a, booted); why != nil {
		return why
	}
	if why := a.suspectLink(booted); why != nil {
		return why
	}
	text := fmt.Sprintf("the device came up on slot %s, not on %s", booted, a.Target)
	if booted == "" {
		text = fmt.Sprintf("the device came up outside its slots, not on %s", a.Target)
	}
	if a.Why.Code == reason.HealthFailed {
		return reason.HealthFailed.Because("%s: %s", text, a.Why.Text)
	}
	return reason.FellBack.Because("%s", text)
}

// Resolve applies an operator's verdict to an unknown attempt. The last entry
// is the answer to the operator.
func (r *Record) Resolve(verdict statement.Resolution, now clock.Instant) []reason.Entry {
	a := r.Attempt(verdict.Attempt)
	switch {
	case a == nil:
		return []reason.Entry{reason.NotApplicable.Because("this device has no attempt %s", verdict.Attempt).Entry(reason.Rejected)}
	case a.Verdict == verdict.Verdict:
		return []reason.Entry{a.entry(reason.Duplicate, reason.AlreadyAccepted.Because("attempt %s was already resolved as %s; it is %s", a.ID, a.Verdict, a.State))}
	case a.State != protocol.Unknown:
		return []reason.Entry{a.entry(reason.Rejected, reason.NotApplicable.Because("attempt %s is %s, and only an unknown one takes a verdict", a.ID, a.State))}
	}
	a.Verdict, r.Hold = verdict.Verdict, nil
	why := reason.AttemptResolved.Because("%s resolved attempt %s as %s: %s", verdict.By, a.ID, verdict.Verdict, verdict.Reason)
	state := protocol.Written
	if verdict.Verdict == statement.NotDone {
		state, r.Discard = protocol.Interrupted, a.Target
		a.Barred = a.Barred || a.Target != r.Observed.Boot.Slot
	}
	return []reason.Entry{a.setState(state, why, now), a.entry(reason.Accepted, why)}
}
