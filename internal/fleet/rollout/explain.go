package rollout

import (
	"cmp"
	"strings"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Explain answers "why has this device not updated?". member is that of the
// device's campaign, and upcoming that of a newer one whose wave is shut; either may be zero.
func (f *FleetState) Explain(d *Device, member, upcoming Member) *reason.Reason {
	why := f.explain(d, member, upcoming)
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

func (f *FleetState) explain(d *Device, member, upcoming Member) *reason.Reason {
	if why := f.blocker(d); why != nil {
		return why
	}
	c, status, p := f.Campaign(member.Campaign), d.Status(), f.Position(d, member)
	var due statement.Generation
	if c != nil {
		due = f.DueGeneration(c, p)
	}
	takenBack := c != nil && due == c.Tombstone()
	// A failure in a campaign that was taken back cannot be retried.
	over := takenBack && member.Progress == Failed
	doneWithOwn := c == nil || member.Progress == Succeeded || member.Progress == Dropped || over
	lacksIntent := c == nil || !f.holds(c, status) || markOf(status) < due || status.HoldCode == reason.NotHeard
	switch next, unheard, past := f.Campaign(upcoming.Campaign), f.UnheardMessages(p), f.past(p.domain); {
	case len(unheard) > 0:
		return reason.AwaitingCheckIn.Because("the server has a %s for the device, which has not fetched it yet", unheard[0].Kind)
	case past != nil && past.rootUnknown():
		return reason.ForeignDomain.Because("the device has heard the handover from %s, and has not followed it", p.domain).
			Then("draft another handover, and sign it with that epoch's root key too")
	case next != nil && doneWithOwn:
		return reason.AwaitingWave.Because("the device is in wave %d of campaign %s, which is %s with wave %d open", upcoming.Wave, next.Spec.Name, next.State, next.OpenWave())
	case c != nil && !member.Progress.HasResult() && !takenBack && lacksIntent:
		if why := f.withheld(c, p, c.Intent(f.Trust.Domain, due, p.Member)); why != nil {
			return why
		}
	}
	attemptMatters := d.ActiveAttempt() != nil || member.Progress == Failed
	switch last := d.LastAttempt(); {
	case status.Hold != nil && status.HoldCode != reason.BudgetSpent:
		return &reason.Reason{Code: status.HoldCode, Text: *status.Hold, Next: status.HoldNext}
	case last != nil && attemptMatters:
		why := last.Code.Because("attempt %s is %s: %s", last.ID, last.State, last.Text)
		if over {
			return why.Then("give it another campaign")
		}
		if last.State.Ended() {
			return why.Then("retry the device, or give it another campaign")
		}
		return why
	case c == nil && d.RestoreFloor > 0:
		return reason.NoCampaign.Because("the device had a campaign that a restore has lost, so it gets none from before the restore").
			Then("give it a new campaign")
	case c == nil:
		return reason.NoCampaign.Because("no campaign selects this device")
	case takenBack:
		return f.explainEnded(c, d)
	case member.Progress == Succeeded && f.hasLeft(c, d, member):
		return reason.Drift.Because("the device succeeded in campaign %s, but now runs version %q, which is not that bundle", c.Spec.Name, status.Observed.Version)
	case member.Progress == Succeeded:
		return reason.NoCampaign.Because("the device is up to date with campaign %s", c.Spec.Name)
	case member.Progress == Accepted:
		return reason.DeviceUpdating.Because("the device has accepted campaign %s and is preparing to install", c.Spec.Name)
	}
	return reason.NotApplicable.Because("the device has not taken campaign %s: its mark is %d, and the campaign's generation %d", c.Spec.Name, markOf(status), c.Final().Generation).
		Then("look for a rejection in its timeline, or give it a new campaign")
}

// hasLeft reports whether the device has stopped running the campaign's bundle. It holds
// for drift only while it has the intent, and cannot see drift once it has lost its attempts.
func (f *FleetState) hasLeft(c *Campaign, d *Device, member Member) bool {
	observed := d.Status().Observed
	version := f.Bundles[cmp.Or(member.Bundle, c.Spec.Bundle)].Version
	runsOther := d.LastAttempt() == nil && version != "" && version != observed.Version
	return observed.Drift || runsOther
}

func (f *FleetState) explainEnded(c *Campaign, d *Device) *reason.Reason {
	if c.State == Recalled && d.Runs(c) != nil {
		return reason.Stranded.Because("the device still runs the bundle of recalled campaign %s: the fleet does not know the one that it ran before", c.Spec.Name)
	}
	for _, older := range f.Campaigns[:c.ID-1] {
		if older.State == Recalled && older.RecalledBy < c.ID && d.Runs(older) != nil {
			return reason.Stranded.Because("the device still runs the bundle of recalled campaign %s: campaign %s outranked the recall, and was taken back", older.Spec.Name, c.Spec.Name)
		}
	}
	return reason.CampaignEnded.Because("campaign %s was taken back, and the device has its tombstone", c.Spec.Name)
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
		if item.Question != QuestionEffect && !claimOnKnown && item.AnsweredBy == "" {
			return &item.Reason
		}
	}
	return nil
}
