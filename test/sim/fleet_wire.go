package sim

import (
	"cmp"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
)

// noteExchange shows the checkers a check-in, what the fleet has made of it, and the answer. report may be nil.
func (s *server) noteExchange(id statement.DeviceID, report *protocol.Report, reply protocol.Reply) {
	if reply.Challenge != "" {
		s.count("challenge")
		report = nil
	}
	if report != nil {
		s.truth.Heard(string(id), s.heard(*report, reply))
	}
	if s.changed(); s.outdated {
		return // It answers from memory, and that was checked.
	}
	for _, delivery := range reply.Deliveries {
		switch l := s.statementOf(delivery.Statement); said := l.said.(type) {
		case statement.Intent:
			s.truth.Gives(string(id), s.given(id, said, l))
		case statement.Grant:
			if said.Grant == statement.Approve {
				s.truth.Approves(string(id), string(said.Digest))
			}
		}
	}
	// The fleet says no more until it has the whole log, which the device sends at once.
	if report != nil && reply.Cursor >= report.Log.Head && reply.Hold == nil && len(reply.Deliveries) == 0 {
		s.truth.LetsGoOn(string(id))
	}
}

func (s *server) given(id statement.DeviceID, intent statement.Intent, l *signedStatement) oracle.Given {
	page := must(s.Devices.Get(background, admin, id))
	given := oracle.Given{
		Position: s.position(intent.Epoch, intent.Generation), Digest: string(l.digest), Cause: cmp.Or(page.Desired, new(fleet.Assignment)).Name,
		Transition: intent.Transition, From: intent.Policy.FromVersions, Approval: intent.Policy.Approval,
	}
	if intent.Artifact.HasFile() {
		given.Bundle = s.releaseOf(intent.Artifact.SHA256).name()
	} else if intent.Action == statement.Install {
		given.Bundle = oracle.Bundle{Version: intent.Policy.SlotVersion, Board: page.Compatible}
	}
	s.logf("the fleet gives %s generation %d, %v, for %q", id, intent.Generation, given.Bundle, given.Cause)
	return given
}

func (s *server) heard(report protocol.Report, reply protocol.Reply) oracle.Report {
	status, health := report.Status, report.Status.Observed.Health
	heard := oracle.Report{
		Version: status.Observed.Version, Drift: status.Observed.Drift, Holdable: report.Holdable,
		Passed: health == protocol.HealthPassed, Failed: health == protocol.HealthFailed || health == protocol.HealthFallingBack,
		Behind: status.Reconciling || reply.Foreign || status.HoldCode == reason.GenerationConflict,
	}
	if desired := status.Desired; desired != nil {
		heard.Desired, heard.MayDispatch = string(desired.Digest), desired.AttemptsLeft > 0
	}
	if report.Proof.Mark != "" {
		heard.Proof = string(s.statementOf(report.Proof.Mark).digest)
	}
	for _, each := range status.Observed.Slots {
		heard.SlotVersions = append(heard.SlotVersions, each.Version)
	}
	for _, a := range status.Attempts {
		blameless := a.Code == reason.LinkUndecided || a.Code == reason.AttemptGivenBack
		heard.Attempts = append(heard.Attempts, oracle.ReportedAttempt{
			Intent: string(a.Digest), Active: !a.State.Ended(), Confirmed: a.State == protocol.Confirmed, Satisfied: a.State == protocol.Satisfied,
			FellBack: a.State == protocol.RolledBack && !blameless, InBootedSlot: a.Slot == status.Observed.Booted,
		})
	}
	return heard
}

// noteAnswer tells the board's checkers what an answer that reaches it says of its hold.
func (l *link) noteAnswer(reply *protocol.Reply) {
	if reply == nil || reply.Resend || reply.Challenge != "" {
		return
	}
	if l.toldToHold = reply.Hold != nil; !l.toldToHold || len(reply.Deliveries) > 0 {
		l.board.truth.MayGoOn()
	}
}

// tookAnswer follows once the device has acted on that answer, or has failed to.
func (l *link) tookAnswer(err error) {
	if l.toldToHold {
		l.board.tally("hold heard")
		l.board.truth.Held()
		l.holdUnsaved = err != nil
	}
	l.toldToHold = false
}

// forgetHold follows the agent's end.
func (l *link) forgetHold() {
	if l.holdUnsaved {
		l.board.truth.MayGoOn()
	}
}
