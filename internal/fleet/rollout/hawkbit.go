package rollout

import (
	"reflect"
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// A hawkBit client keeps no record and verifies no statement, so the server stands in for the agent that the
// device lacks. The stand-in accepts the intents that Issue makes, offers them as actions, and keeps the report
// that an agent would have sent. All else in this package reads that report like any other.

// HawkbitAgent is the Agent of a stand-in's report.
const HawkbitAgent = "hawkbit"

// Hawkbit is what the fleet keeps of a device that has, or had, a hawkBit client. Its maps, slices and pointers are replaced, never changed.
type Hawkbit struct {
	// Known is set once the device is adopted or its client is heard, and Speaks while its report is the stand-in's.
	Known  bool `json:"known,omitzero"`
	Speaks bool `json:"speaks,omitzero"`
	// TokenHash is of its target token, if it has one.
	TokenHash digest.SHA256 `json:"token,omitempty"`

	// Attributes are keyed like labels. Told means that the client itself has sent them, and Asked that it has had its chance.
	Attributes map[string]string `json:"attributes,omitempty"`
	Told       bool              `json:"told,omitzero"`
	Asked      bool              `json:"asked,omitzero"`
	// ToldVersion means that the version among them is the client's own word, and not the adoption's.
	ToldVersion bool `json:"told_version,omitzero"`
	// Restores is how many the database had been through when the client was last heard.
	Restores int `json:"restores,omitzero"`

	// Action is the one that is open, or zero. Closed are the ids of the last few before it.
	Action HawkbitAction `json:"action,omitzero"`
	Closed []int64       `json:"closed,omitempty"`
	// From is the version that the active attempt is to replace, and WorkedAt the last sign of its work.
	From     string    `json:"from,omitempty"`
	WorkedAt time.Time `json:"worked_at,omitzero"`
	// Unexplained is the last attempt that failed with no error from RAUC, which may have died after the activation.
	Unexplained statement.AttemptID `json:"unexplained,omitempty"`

	Move Move `json:"move,omitzero"`
}

// HawkbitSettings are how a server treats hawkBit clients.
type HawkbitSettings struct {
	Poll time.Duration
	// VersionKey and CompatibleKey name the attributes that say so.
	VersionKey, CompatibleKey string
	// Restores counts those of the database.
	Restores int
}

// StandIn acts for one device during one request of its client.
type StandIn struct {
	fleet    *FleetState
	device   *Device
	settings HawkbitSettings
	now      time.Time

	// Last is the report from before the request, or nil.
	Last *protocol.Report
	// Notes are for the device's timeline.
	Notes []reason.Entry
	// Due is an assignment that must be stored before the stand-in can go on, or nil.
	Due *Assignment

	was Device
	// isGoal is whether the desired intent is what the fleet gives, and wanted whether it may be installed now.
	isGoal, wanted bool
}

// StandIn changes the device that it is given, and nothing that a copy of it shares but its members and assignments.
func (f *FleetState) StandIn(d *Device, settings HawkbitSettings, now time.Time) *StandIn {
	s := &StandIn{fleet: f, device: d, settings: settings, now: now, Last: d.Report, was: *d}
	if d.Hawkbit.Speaks {
		d.Report = ownCopy(d.Report)
	}
	return s
}

func ownCopy(report *protocol.Report) *protocol.Report {
	own := *report
	if own.Status.Attempts = slices.Clone(own.Status.Attempts); own.Status.Desired != nil {
		own.Status.Desired = new(*own.Status.Desired)
	}
	return &own
}

// Changed reports whether the request has left anything to be saved.
func (s *StandIn) Changed() bool {
	d, was := s.device, &s.was
	return len(s.Notes) > 0 || d.ReportID != was.ReportID || !d.ReportedAt.Equal(was.ReportedAt) || d.Silent != was.Silent ||
		!reflect.DeepEqual(&d.Hawkbit, &was.Hawkbit) || !reflect.DeepEqual(d.Report, was.Report)
}

// HawkbitPoll is what a poll is answered with.
type HawkbitPoll struct {
	// Offer or Cancel is the id of an action, or zero.
	Offer, Cancel   int64
	WantsAttributes bool
	// IsNew means that nothing is offered until the client has had its chance to send attributes.
	IsNew bool
	// IsIdle means that each poll gets this answer until the device or its fleet changes.
	IsIdle bool
}

// Poll takes a poll.
func (s *StandIn) Poll() HawkbitPoll {
	d, h := s.device, &s.device.Hawkbit
	if d.hasAgent() {
		return HawkbitPoll{WantsAttributes: true} // Only they can show that the agent is gone.
	}
	h.Asked = h.Speaks && (h.Asked || !d.observed())
	s.begin()
	if !h.ToldVersion {
		s.countAsReport()
	}
	s.doubtSilence()
	s.dropIgnoredCancel()
	if s.tend(); s.wanted {
		s.openAction()
	}
	poll := h.Action.links(d.ActiveAttempt())
	busy := d.ActiveAttempt() != nil || d.desired().AttemptsLeft > 0
	// SWUpdate takes no offer from a poll that asks for attributes, so an offer asks only once.
	mayAsk := poll.Offer == 0 || !h.Action.Told
	poll.WantsAttributes = !h.Told || s.fleet.NeedsReport(d, d.ReportID) || mayAsk && (s.wanted || s.awaitsVersion())
	poll.IsNew, poll.IsIdle = !d.observed(), !busy && s.Due == nil && poll == HawkbitPoll{}
	return poll
}

// begin brings the report up to date with the server, and makes it if the client is new.
func (s *StandIn) begin() {
	d, h := s.device, &s.device.Hawkbit
	if !h.Speaks {
		s.takeOver()
	}
	if h.Restores != s.settings.Restores {
		h.Restores, h.Told = s.settings.Restores, false
	}
	status := &d.Report.Status
	status.Authority, status.Epoch = s.fleet.Trust.Authority, s.fleet.Trust.Epoch
	d.Report.Interval, d.SeenAt = int(s.settings.Poll.Seconds()), s.now
	s.observe()
}

// countAsReport is for the end of a soak and for a freeze, which ask each device once more.
func (s *StandIn) countAsReport() {
	d := s.device
	if !s.fleet.NeedsReport(d, d.ReportID) {
		return
	}
	if d.ReportID, d.ReportedAt = HawkbitAgent, s.now; s.fleet.Freeze != nil {
		d.LastFreezeHeard = s.fleet.Freeze.Since
	}
}

// tend does what an agent would do with the fleet's answer.
func (s *StandIn) tend() {
	d := s.device
	s.takeVerdict()
	s.countWritten()
	goal := s.reconsider()
	s.Due = nil
	if a, isNew := s.fleet.Issue(d, goal, s.now); isNew {
		s.Due = a
	} else if a != nil {
		s.accept(a)
	}
	s.takeRetry()
	accepted := d.accepted()
	s.isGoal = goal.gives() && accepted != nil && accepted.Cause == goal.Cause && accepted.Bundle == goal.Bundle.SHA256
	hold := s.hold(goal, accepted)
	s.setHold(hold)
	s.wanted = s.isGoal && hold == nil && d.desired().AttemptsLeft > 0
	s.cancelUnwanted()
	d.Report.Holdable = d.ActiveAttempt() == nil
	d.Report.Held = goal.Action == ActionHold && d.Report.Holdable && d.hasWork()
	s.hear()
}

func (s *StandIn) reconsider() Goal {
	s.device.pruneCommands()
	s.device.NoteRuns(s.Last)
	return s.fleet.Reconsider(s.device, s.now)
}

// hear marks as heard whatever the fleet has for an agent, so that no page waits for that.
func (s *StandIn) hear() {
	d := s.device
	if d.Report.Heard = nil; s.Due != nil {
		return
	}
	for _, message := range s.fleet.Answer(d, s.reconsider(), s.now).Messages {
		d.Report.Heard = append(d.Report.Heard, message.ID)
	}
}

// accept allows one attempt, whatever the intent says: the client keeps no ledger, and a second could repeat a hook's effects.
func (s *StandIn) accept(a *Assignment) {
	d := s.device
	if d.desired().Digest == a.Digest {
		return
	}
	desired := &protocol.Desired{Generation: a.Generation, Digest: a.Digest, Action: statement.None}
	if a.Bundle != "" {
		desired.Action, desired.Artifact, desired.AttemptsLeft = statement.Install, a.Intent().Artifact, 1
	}
	d.Report.Status.Desired = desired
}

// takeRetry also gives up on an attempt in doubt, which is what the operator has asked for.
func (s *StandIn) takeRetry() {
	d, last := s.device, s.device.LastAttempt()
	if !d.hasAccepted(d.Commands.Retry) || last == nil || d.desired().RetryAfter == last.ID {
		return
	}
	d.Report.Status.Desired.RetryAfter, d.Report.Status.Desired.AttemptsLeft = last.ID, 1
	s.giveUp("an operator has asked for a retry")
}

// hold applies the terms of an intent, which an agent would apply by itself.
func (s *StandIn) hold(goal Goal, accepted *Assignment) *reason.Reason {
	d := s.device
	if accepted == nil || d.desired().AttemptsLeft == 0 {
		return nil
	}
	c, policy, bundle := s.fleet.Campaign(accepted.Cause), accepted.Intent().Policy, s.fleet.Bundles[accepted.Bundle]
	d.Report.Status.Desired.Approved = policy.Approval && d.isApproved(c)
	switch {
	case !policy.NotAfter.IsZero() && !s.now.Before(policy.NotAfter):
		return reason.WindowExpired.Because("%s expired at %s (not_after)", c.title(), policy.NotAfter.Format(time.RFC3339))
	case goal.Action == ActionHold:
		return reason.FleetHold.Because("%s", goal.whyForDevice().Text)
	case !Install{FromVersions: policy.FromVersions}.admits(d.version()):
		return reason.WrongVersion.Because("%s installs only over versions %q, and the device's attributes say %q", c.title(), policy.FromVersions, d.version())
	case policy.Approval && !d.isApproved(c):
		return reason.AwaitingApproval.Because("%s waits for an approval", c.title())
	case s.now.Before(policy.NotBefore):
		return reason.AwaitingWindow.Because("%s waits until %s (not_before)", c.title(), policy.NotBefore.Format(time.RFC3339))
	case bundle.SHA1 == "" && !s.fleet.runs(d, bundle.SHA256):
		return whyNoSHA1(bundle)
	case bundle.Damage != "":
		return reason.BundleUnavailable.Because("bundle %s cannot be served: %s", bundle.Title(), bundle.Damage).Then("upload the bundle again")
	}
	return nil
}

func whyNoSHA1(bundle Bundle) *reason.Reason {
	why := reason.BundleUnavailable.Because("a hawkBit client needs the SHA-1 of bundle %s, which the fleet does not have", bundle.Title())
	if bundle.URL == "" {
		return why.Then("wait while the server reads the file")
	}
	return why.Then("register the bundle again, with --file or --sha1")
}

func (s *StandIn) setHold(hold *reason.Reason) {
	status := &s.device.Report.Status
	if status.Hold, status.HoldCode, status.HoldNext = nil, "", ""; hold != nil {
		status.Hold, status.HoldCode, status.HoldNext = &hold.Text, hold.Code, hold.Next
	}
}

func (s *StandIn) note(why *reason.Reason) {
	s.Notes = append(s.Notes, why.Entry(reason.Noted).Bounded())
}
