package rollout

import (
	"cmp"
	"strings"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// Explain answers "why has this device not updated?".
func (f *FleetState) Explain(d *Device, goal Goal, now time.Time) *reason.Reason {
	why := cmp.Or(f.blocker(d), goal.Stranded, f.undelivered(d, goal, now))
	if d.Report == nil && why.Code == reason.AwaitingCheckIn && goal.Action == ActionHold {
		why = goal.Why // It may get its updates by stick alone.
	}
	if why == nil {
		why = f.explainGoal(d, goal)
	}
	atRest := why.Code == reason.NoCampaign || why.Code == reason.CampaignEnded
	if owed := d.Status().OwedStage; owed != nil && atRest {
		why = owed.Code.Because("%s; %s", why.Text, owed.Text)
	}
	return forOperator(why)
}

// forOperator replaces a remedy that needs a shell on the device with the fleet's own.
func forOperator(why *reason.Reason) *reason.Reason {
	switch {
	case why.Code == reason.EffectUnresolved || why.Code == reason.EvidenceConflict:
		return why.Then("find out what happened, then give a verdict from the fleet's queue")
	case why.Code == reason.AwaitingApproval:
		return why.Then("approve the campaign")
	case why.Code == reason.BudgetSpent || why.Code == reason.Drift:
		return why.Then("retry the device, or give it another campaign")
	case why.Code == reason.StageSkipped:
		return why.Then("if the release is wanted, give it a campaign for the bundle that it runs")
	case strings.HasPrefix(why.Next, "pawl "):
		return why.Then("on the device, run: %s", why.Next)
	}
	return why
}

// blocker is what keeps every campaign from the device.
func (f *FleetState) blocker(d *Device) *reason.Reason {
	switch {
	case d.Revoked:
		return reason.DeviceRevoked.Because("the device's credential is revoked")
	case f.Freeze != nil:
		return reason.Of(f.CheckNotFrozen())
	case d.SecretHash == "" && len(d.Claims) == 0 && d.Refusal != "":
		return reason.NotEnrolled.Because("an enrolment for this id was refused: %s", d.Refusal)
	case d.Report == nil && len(d.Claims) == 0:
		return reason.AwaitingCheckIn.Because("the device has never checked in")
	case d.Foreign:
		return reason.ForeignDomain.Because("the device follows %s, and no handover leads from there to %s", domainOf(d.Status()), f.Trust.Domain).
			Then("give it this fleet's trust file, or sign a handover from its epoch")
	case d.Silent:
		return reason.DeviceSilent.Because("the device began to install and has not been heard from since")
	}
	for _, item := range d.Questions() {
		claimOnKnown := item.Question == QuestionClaim && d.Report != nil
		ofGoal := item.Question == QuestionStranded || item.Question == QuestionRelease
		if item.Question != QuestionEffect && !claimOnKnown && !ofGoal && item.AnsweredBy == "" {
			return &item.Reason
		}
	}
	return nil
}

func (f *FleetState) undelivered(d *Device, goal Goal, now time.Time) *reason.Reason {
	if unheard := f.Answer(d, goal, now).Unheard(d); len(unheard) > 0 {
		return reason.AwaitingCheckIn.Because("the server has a %s for the device, which has not fetched it yet", unheard[0].Kind)
	}
	if past := f.past(domainOf(d.Status())); past != nil && past.rootUnknown() {
		return reason.ForeignDomain.Because("the device has heard the handover from %s, and has not followed it", past.Trust.Domain).
			Then("draft another handover, and sign it with that epoch's root key too")
	}
	return nil
}

func (f *FleetState) explainGoal(d *Device, goal Goal) *reason.Reason {
	c, status, last := f.Campaign(goal.Cause), d.Status(), d.LastAttempt()
	member, _ := d.Member(goal.Cause)
	goesOn := !d.Report.Holdable && d.hasAccepted(goal.Cause) && d.accepted().Bundle == goal.Bundle.SHA256 && status.HoldCode != reason.NotHeard
	atRest := d.ActiveAttempt() == nil && (c == nil || goal.Settled && member.Progress.IsSuccess())
	switch {
	case goal.Action == ActionHold && !goal.Settled && !goesOn:
		return goal.Why
	case atRest && goal.Refusal != nil:
		return goal.Refusal
	case atRest && len(goal.Waiting) > 0:
		return f.Campaign(goal.Waiting[0]).whyWaiting(d)
	case status.Hold != nil && status.HoldCode != reason.BudgetSpent:
		return &reason.Reason{Code: status.HoldCode, Text: *status.Hold, Next: status.HoldNext}
	case d.ActiveAttempt() != nil:
		return last.Code.Because("attempt %s is %s: %s", last.ID, last.State, last.Text)
	case member.Progress == Failed:
		return d.whyFailed(c)
	case atRest && status.Observed.Health == protocol.HealthFailed:
		return reason.HealthFailed.Because("the device runs version %q, which fails its health check", d.version()).Then("give it a campaign for a release that works")
	case c == nil:
		return f.whyNoCampaign(d)
	case member.Progress.IsSuccess() && (status.Observed.Drift || f.runsOther(d, goal.Bundle.SHA256)):
		return reason.Drift.Because("the device succeeded in campaign %s, but now runs version %q, which is not that bundle", c.Spec.Name, d.version())
	case member.Progress.IsSuccess():
		return reason.NoCampaign.Because("the device is up to date with campaign %s", c.Spec.Name)
	case d.hasAccepted(c.ID):
		return reason.DeviceUpdating.Because("the device has accepted campaign %s and is preparing to install", c.Spec.Name)
	}
	return reason.NotApplicable.Because("the device has heard the intent of campaign %s, and has not taken it", c.Spec.Name).
		Then("look for a rejection in its timeline, or give it a new campaign")
}

func (c *Campaign) whyWaiting(d *Device) *reason.Reason {
	member, listed := d.Member(c.ID)
	if !listed {
		member = d.latecomer(c)
	}
	if member.Wave <= c.OpenWave() {
		return reason.AwaitingWave.Because("campaign %s has the most devices in flight that it allows: %d", c.Spec.Name, c.Spec.MaxInFlight)
	}
	return reason.AwaitingWave.Because("the device is in wave %d of campaign %s, which is %s with wave %d open", member.Wave, c.Spec.Name, c.State, c.OpenWave())
}

func (d *Device) whyFailed(c *Campaign) *reason.Reason {
	why := reason.BudgetSpent.Because("the device failed campaign %s, and has lost the record of how", c.Spec.Name)
	switch attempt, _ := d.latestAttempt(c.ID); {
	case attempt == nil:
	case attempt.State.Succeeded():
		return reason.SoakFailed.Because("the device confirmed campaign %s, and turned unhealthy or left the release during the soak", c.Spec.Name).
			Then("retry the device once it is healthy, or give it another campaign")
	default:
		why = attempt.Code.Because("attempt %s is %s: %s", attempt.ID, attempt.State, attempt.Text)
	}
	return why.Then("retry the device, or give it another campaign")
}

func (f *FleetState) whyNoCampaign(d *Device) *reason.Reason {
	given := d.newestAssignment(func(a *Assignment) bool { return a.Bundle != "" })
	switch {
	case d.RestoreFloor > 0 && (given == nil || given.Cause <= d.RestoreFloor):
		return reason.NoCampaign.Because("the device had a campaign that a restore has lost, so it gets none from before the restore").Then("give it a new campaign")
	case given == nil || !f.isCancelled(d, given):
		return reason.NoCampaign.Because("no campaign selects this device")
	case given.Outcome == Failed:
		return d.whyFailed(f.Campaign(given.Cause)).Then("give it another campaign")
	}
	return reason.CampaignEnded.Because("campaign %s was taken back, and the device has its tombstone", f.Campaign(given.Cause).Spec.Name)
}
