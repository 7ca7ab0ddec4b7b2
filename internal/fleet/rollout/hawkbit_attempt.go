package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// This file keeps the attempts of a stand-in. None says more than the client has shown.

// maxStandInAttempts has room for the failed downloads of one intent.
const maxStandInAttempts = 2 * protocol.MaxAttemptsKept

// lateBootWatch is how long each poll looks for the version of an attempt that has ended. Later, only some do.
const lateBootWatch = time.Hour

// actionAttempt begins the id of an action's attempt.
const actionAttempt = "action-"

const settleDoubt = "find out what the device runs, then give a verdict from the fleet's queue, or retry the device"

func isAction(attempt protocol.Attempt) bool {
	return strings.HasPrefix(string(attempt.ID), actionAttempt)
}

// beginAttempt gives the open action its attempt, unless it has one.
func (s *StandIn) beginAttempt() {
	d, h := s.device, &s.device.Hawkbit
	if h.Action.Begun {
		return
	}
	if active := d.ActiveAttempt(); active != nil {
		s.set(active, protocol.Interrupted, reason.OutcomeUnheard.Because("action %d took its place before the device had reported %s", h.Action.ID, s.activeTitle()))
	}
	h.Action.Begun, h.From, h.WorkedAt, d.Silent = true, d.version(), s.now, false
	attempt := s.addAttempt(statement.AttemptID(fmt.Sprint(actionAttempt, h.Action.ID)), d.AssignmentWith(h.Action.Intent))
	s.set(attempt, protocol.Dispatched, reason.InstallStarted.Because("the hawkBit client has fetched action %d", h.Action.ID))
}

func (s *StandIn) addAttempt(id statement.AttemptID, a *Assignment) *protocol.Attempt {
	status := &s.device.Report.Status
	status.Attempts = append(status.Attempts[max(len(status.Attempts)+1-maxStandInAttempts, 0):], protocol.Attempt{
		ID: id, Epoch: a.Epoch, Generation: a.Generation, Digest: a.Digest, Bundle: a.Bundle, Version: s.fleet.Bundles[a.Bundle].Version,
	})
	if status.Desired.Digest == a.Digest {
		status.Desired.AttemptsLeft = 0
	}
	return s.device.LastAttempt()
}

func (s *StandIn) set(attempt *protocol.Attempt, state protocol.AttemptState, why *reason.Reason) {
	if attempt.State, attempt.Reason, attempt.Since = state, *why, s.now; attempt == s.device.LastAttempt() {
		s.device.Silent = false
	}
	if state.Succeeded() {
		s.device.Report.Status.Observed.Drift = false
	}
	entry := why.Entry(reason.Decision(ShownState(*attempt)))
	entry.Attempt, entry.Epoch, entry.Generation = string(attempt.ID), string(attempt.Epoch), uint64(attempt.Generation)
	s.Notes = append(s.Notes, entry.Bounded())
}

// ShownState calls an attempt written that only counts as a success.
func ShownState(attempt protocol.Attempt) protocol.AttemptState {
	if attempt.Code == reason.CountedWritten {
		return protocol.Written
	}
	return attempt.State
}

// end closes the active attempt, and its action with it.
func (s *StandIn) end(state protocol.AttemptState, why *reason.Reason) {
	if s.set(s.device.ActiveAttempt(), state, why); s.device.Hawkbit.Action.Begun {
		s.closeAction()
	}
}

func (s *StandIn) activeTitle() string {
	active := s.device.ActiveAttempt()
	return cmp.Or(active.Version, s.fleet.Bundles[active.Bundle].Title())
}

// noteWork starts the silence again, and lifts a doubt that only silence had raised.
func (s *StandIn) noteWork() {
	d, h := s.device, &s.device.Hawkbit
	if !h.Action.Begun {
		return
	}
	if h.WorkedAt, d.Silent = s.now, false; d.ActiveAttempt().State == protocol.Unknown {
		s.set(d.ActiveAttempt(), protocol.Dispatched, reason.InstallStarted.Because("the hawkBit client is at work on action %d after all", h.Action.ID))
	}
}

// written is all that the client's success shows, since it comes before the reboot.
func (s *StandIn) written() {
	s.forgetAdoptedVersion()
	text := "the hawkBit client has reported success, and has yet to report the new version"
	if !s.canTell(s.device.ActiveAttempt()) {
		text = "the hawkBit client has reported success, and no version in its attributes can show that it boots"
	}
	s.end(protocol.Written, reason.InstallFinished.Because("%s", text))
}

// canTell reports whether the device's version would show that the attempt has booted.
func (s *StandIn) canTell(attempt *protocol.Attempt) bool {
	from := s.device.Hawkbit.From
	return from != "" && s.device.version() != "" && attempt.Version != "" && attempt.Version != from
}

// countWritten takes a campaign at its word where no better evidence can come.
func (s *StandIn) countWritten() {
	active := s.device.ActiveAttempt()
	if active == nil || active.State != protocol.Written || s.canTell(active) {
		return
	}
	if a := s.device.AssignmentWith(active.Digest); a != nil && s.fleet.Campaign(a.Cause).Spec.CountWritten {
		s.end(protocol.Confirmed, reason.CountedWritten.Because("%s is written, which its campaign counts as a success; nothing shows that it has booted", s.activeTitle()))
	}
}

func (s *StandIn) doubt(format string, args ...any) {
	s.set(s.device.ActiveAttempt(), protocol.Unknown, reason.OutcomeUnheard.Because(format, args...).Then(settleDoubt))
}

// doubtSilence is for a client that polls, and has let its time pass with no word on its attempt.
func (s *StandIn) doubtSilence() {
	d := s.device
	switch active := d.ActiveAttempt(); {
	case !d.Silent || active == nil:
	case active.State == protocol.Dispatched:
		s.doubt("the hawkBit client polls, and has not said how the install of %s ended: RAUC may have died, the device may have lost power, or the feedback was lost", s.activeTitle())
	case s.canTell(active):
		s.doubt("%s was written, and the device still reports %s: it has fallen back, or has not rebooted", s.activeTitle(), d.version())
	default:
		s.doubt("%s was written, and no version in the device's attributes shows that it has booted; a campaign with --count-written needs none", s.activeTitle())
	}
}

// giveUp ends an attempt whose outcome is not known. Its version can still show that it succeeded.
func (s *StandIn) giveUp(cause string) {
	if s.device.ActiveAttempt() != nil {
		s.end(protocol.Interrupted, reason.OutcomeUnheard.Because("%s, and how the install of %s ended is not known", cause, s.activeTitle()))
	}
}

func (s *StandIn) takeVerdict() {
	if state, why := s.device.verdictOn(s.device.ActiveAttempt()); why != nil {
		s.end(state, why)
	}
}

// verdictOn is what an operator has ruled of an attempt that no agent knows. why is nil if there is no verdict.
func (d *Device) verdictOn(attempt *protocol.Attempt) (state protocol.AttemptState, why *reason.Reason) {
	for _, ruled := range d.Commands.Resolutions {
		if attempt == nil || attempt.State != protocol.Unknown || ruled.Attempt != attempt.ID {
			continue
		}
		if state = protocol.Failed; ruled.Verdict == statement.Done {
			state = protocol.Confirmed
		}
		return state, reason.AttemptResolved.Because("%s has ruled it %s: %s", ruled.By, ruled.Verdict, ruled.Reason)
	}
	return "", nil
}

// judgeVersion draws the consequences of a version that has changed.
func (s *StandIn) judgeVersion() {
	d, h, version := s.device, &s.device.Hawkbit, s.device.version()
	active := d.ActiveAttempt()
	switch shown := d.attemptShownBy(version); {
	case version == "":
		return
	case shown != nil && shown == active:
		s.end(protocol.Confirmed, reason.VersionReported.Because("the device reports version %s", version))
	case shown != nil:
		h.From = version
		d.overrule(*shown)
		s.set(shown, protocol.Confirmed, reason.VersionReported.Because("the device reports version %s after all", version))
	case active != nil && active.State == protocol.Written && s.canTell(active) && version != h.From:
		s.doubt("%s was written over %s, and the device reports the version %q", s.activeTitle(), h.From, version)
	}
	last := d.lastSuccess()
	d.Report.Status.Observed.Drift = last != nil && last.Version != "" && last.Version != version
}

// attemptShownBy returns the attempt since the last success that may have brought a version, or nil.
func (d *Device) attemptShownBy(version string) *protocol.Attempt {
	attempts := d.attempts()
	for i, attempt := range slices.Backward(attempts) {
		switch {
		case attempt.State.Succeeded():
			return nil
		case d.mayYetBoot(attempt) && attempt.Version == version:
			return &attempts[i]
		}
	}
	return nil
}

// mayYetBoot reports whether the attempt's version, if the device comes to run it, overrules its state.
func (d *Device) mayYetBoot(attempt protocol.Attempt) bool {
	isUncertain := attempt.ID == d.Hawkbit.Unexplained || attempt.Code == reason.AttemptResolved
	return !attempt.State.Ended() || attempt.State == protocol.Interrupted || attempt.State == protocol.Failed && isUncertain
}

// overrule forgets that an attempt has counted as a failure, which a success would otherwise not undo.
func (d *Device) overrule(attempt protocol.Attempt) {
	if a := d.AssignmentWith(attempt.Digest); a != nil && a.Attempt == attempt.ID && a.Outcome == Failed {
		a.Outcome, a.Attempt = "", ""
	}
}

// needsRetry reports whether an action has used up its intent's one attempt, though another intent has come since.
// If the result is noted already, an operator may have retried it.
func needsRetry(attempt *protocol.Attempt, a *Assignment, member Member) bool {
	if !isAction(*attempt) {
		return false
	}
	isNewFailure := attempt.State == protocol.Failed && attempt.Code != reason.InstallNotStarted && a.Attempt != attempt.ID
	return isNewFailure || attempt.State == protocol.Interrupted && member.Progress.IsFailure()
}

// awaitsVersion reports whether each poll asks for the attributes, since they could settle the last attempt.
func (s *StandIn) awaitsVersion() bool {
	last := s.device.LastAttempt()
	return last != nil && s.device.mayYetBoot(*last) && (!last.State.Ended() || s.now.Sub(last.Since) < lateBootWatch)
}

func (d *Device) lastSuccess() *protocol.Attempt {
	for _, attempt := range slices.Backward(d.attempts()) {
		if attempt.State.Succeeded() {
			return &attempt
		}
	}
	return nil
}

// satisfy spares the install of what the device has just said that it runs.
func (s *StandIn) satisfy() {
	d := s.device
	a := d.accepted()
	if !s.wanted || d.ActiveAttempt() != nil || !s.fleet.runs(d, a.Bundle) {
		return
	}
	d.Report.Status.Desired.AttemptsLeft, d.Commands.Retry, d.Commands.RetryAfter = 0, 0, ""
	if last := d.LastAttempt(); last == nil || last.Digest != a.Digest || !last.State.Succeeded() || d.Status().Observed.Drift {
		state, why := protocol.Satisfied, reason.AlreadyRunning.Because("the device reports version %s already, so nothing is installed", d.version())
		if d.version() == "" {
			why = reason.CountedWritten.Because("%s was written before, which counted as a success; nothing shows that it has booted", s.fleet.Bundles[a.Bundle].Title())
		}
		s.set(s.addAttempt(statement.AttemptID(fmt.Sprintf("running-%d-%d", a.Generation, s.now.Unix())), a), state, why)
	}
	s.tend()
}

// doubtsAction reports whether only an operator can end the stand-in's attempt.
func (d *Device) doubtsAction() bool {
	active := d.ActiveAttempt()
	return d.Hawkbit.Speaks && active != nil && (d.Silent || active.State == protocol.Unknown)
}
