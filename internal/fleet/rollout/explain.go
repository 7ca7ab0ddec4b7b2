package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// NothingNeeded is the next step of a device that is up to date.
const NothingNeeded = "nothing is needed"

const (
	checkLink     = "check its power and its link"
	retryOrChange = "retry the device, or give it another campaign"
)

// Explain says in one sentence how the device stands, and what its operator can do next.
func (f *FleetState) Explain(d *Device, goal Goal, now time.Time) *reason.Reason {
	if d.Retired {
		return reason.DeviceRetired.Because("the device is retired, and is given no install").
			Then("nothing is needed, unless it is back in use: pawl-fleet device unretire %s", Operand(string(d.ID)))
	}
	why := cmp.Or(f.blocker(d, goal, now), goal.Stranded, f.undelivered(d, goal, now))
	if d.Report == nil && why.Code == reason.AwaitingCheckIn && goal.Action == ActionHold {
		why = goal.Why // It may get its updates by stick alone.
	}
	if d.Report == nil && why.Code == reason.AwaitingCheckIn && goal.Action == ActionNone {
		why = cmp.Or(f.whyAwaited(d), why)
	}
	if why == nil {
		why = f.explainGoal(d, goal)
	}
	atRest := why.Code == reason.NoCampaign || why.Code == reason.CampaignEnded
	if atRest {
		why = cmp.Or(f.whyAwaited(d), why)
	}
	if owed := d.Status().OwedStage; owed != nil && atRest {
		why = owed.Code.Because("%s; %s", why.Text, owed.Text)
	}
	if item, asks := d.openQuestion(); asks && why.Next == "" && why.Code != item.Code {
		why = why.Code.Because("%s, but %s", why.Text, item.Text).Then("answer its question in the fleet's queue")
	}
	why = forOperator(why)
	if why.Code == reason.EffectUnresolved && f.NeedsRetry(d, goal, now) {
		why = why.Then("%s; then retry the device, which has no attempt left", why.Next)
	}
	why = f.withLink(d, why, now)
	return why.Then("%s", cmp.Or(why.Next, nothingToDo(why.Code)))
}

// openQuestion returns a question that takes an answer, and has none.
func (d *Device) openQuestion() (item QueueItem, asks bool) {
	for _, item := range d.Questions() {
		if item.AnsweredBy == "" && !item.Owed() {
			return item, true
		}
	}
	return item, false
}

// nothingToDo is the next step of a device that needs no operator.
func nothingToDo(code reason.Code) string {
	switch code {
	case reason.NoCampaign, reason.CampaignEnded:
		return NothingNeeded
	case reason.AwaitingCheckIn:
		return "wait for its next check-in"
	default:
		return "wait; the device goes on by itself"
	}
}

// withLink puts first that the device is offline, since all else is then old news.
func (f *FleetState) withLink(d *Device, why *reason.Reason, now time.Time) *reason.Reason {
	saysSo := d.Report == nil || d.Revoked || why.Code == reason.DeviceSilent || why.Code == reason.NotEnrolled
	if saysSo || f.Freeze != nil || d.Online(now) {
		return why
	}
	if d.Carried != nil {
		return d.withStick(why)
	}
	rest := "; " + why.Text
	if predicate, sameSubject := strings.CutPrefix(why.Text, "the device "); sameSubject {
		rest = "; it " + predicate
	}
	offline := why.Code.Because("the device has been offline for %s%s", spellAge(now.Sub(d.SeenAt)), rest)
	if why.Next == "" {
		return offline.Then(checkLink)
	}
	return offline.Then("%s; then %s", checkLink, why.Next)
}

func spellAge(unheard time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case unheard >= 2*day:
		return fmt.Sprintf("%d days", unheard/day)
	case unheard >= 2*time.Hour:
		return fmt.Sprintf("%d hours", unheard/time.Hour)
	default:
		return english.Plural(max(int(unheard.Minutes()), 1), "minute", "")
	}
}

// forOperator replaces a remedy that needs a shell on the device with the fleet's own.
func forOperator(why *reason.Reason) *reason.Reason {
	switch {
	case why.Code == reason.EffectUnresolved || why.Code == reason.EvidenceConflict:
		return why.Then("find out what happened, then give a verdict from the fleet's queue")
	case why.Code == reason.AwaitingApproval:
		return why.Then("approve the campaign")
	case why.Code == reason.WindowExpired:
		return why.Then("give it a new campaign")
	case why.Code == reason.Drift:
		return why.Then(retryOrChange)
	case why.Code == reason.StageSkipped:
		return why.Then("if the release is wanted, give it a campaign for the bundle that it runs")
	case why.Code == reason.OverDataBudget:
		return why.Then("wait if it will fit or, if the release is urgent, waive the device's data budget")
	case why.Code == reason.NotStreamable:
		return why.Then("mend that or, to allow a whole download, waive the device's data budget")
	case strings.HasSuffix(why.Next, ", or run: pawl retry"):
		return why.Then("%sretry the device", strings.TrimSuffix(why.Next, "run: pawl retry"))
	case strings.HasPrefix(why.Next, "pawl "):
		return why.Then("on the device, run: %s", why.Next)
	}
	return why
}

// blocker is what keeps every campaign from the device.
func (f *FleetState) blocker(d *Device, goal Goal, now time.Time) *reason.Reason {
	switch {
	case d.Revoked && d.UsesHawkbit() && d.SecretHash == "":
		return reason.DeviceRevoked.Because("the device's credential is revoked").
			Then("give it a new target token, then: pawl-fleet device adopt --secret-file FILE %s", Operand(d.ID))
	case d.Revoked:
		return reason.DeviceRevoked.Because("the device's credential is revoked")
	case f.Freeze != nil:
		return reason.Of(f.CheckNotFrozen())
	case d.SecretHash == "" && len(d.Claims) == 0 && d.Refusal != "" && d.Report == nil:
		return reason.NotEnrolled.Because("an enrolment for this id was refused: %s", d.Refusal)
	case d.Report == nil && len(d.Claims) == 0:
		return f.whyUnseen(d, goal)
	case d.Hawkbit.Known && d.hasAgent() && d.Refusal != "" && !d.Online(now):
		return reason.NotEnrolled.Because("the device's agent has been offline for %s, and a request in its name was refused: %s", spellAge(now.Sub(d.SeenAt)), d.Refusal).
			Then("if it has gone back to its hawkBit client: pawl-fleet device adopt %s", Operand(d.ID))
	case d.Foreign:
		return reason.ForeignDomain.Because("the device follows %s, and no handover leads from there to %s", domainOf(d.Status()), f.Trust.Domain).
			Then("give it this fleet's trust file, or sign a handover from its epoch")
	case d.Silent:
		return reason.DeviceSilent.Because("the device began to install, and has been silent for %s", spellAge(now.Sub(d.workSeenAt())))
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

func (f *FleetState) whyUnseen(d *Device, goal Goal) *reason.Reason {
	why := reason.AwaitingCheckIn.Because("the device has never checked in")
	if c := f.Campaign(goal.Cause); c != nil {
		why = why.Code.Because("%s, and %s waits for it", why.Text, c.title())
	}
	if d.Hawkbit.Known && d.SecretHash == "" {
		return why.Then("point its hawkBit client at this server, and %s", checkLink)
	}
	if d.SecretHash != "" {
		return why.Then("it has enrolled, so %s; on the device, run: pawl doctor", checkLink)
	}
	return why.Then("power it on with this id, the fleet's URL and an enrolment token; if it has no link, export its update to a USB stick")
}

func (f *FleetState) undelivered(d *Device, goal Goal, now time.Time) *reason.Reason {
	if unheard := f.Answer(d, goal, now).Unheard(d); len(unheard) > 0 {
		why := reason.AwaitingCheckIn.Because("the device has yet to fetch %s", f.describe(unheard[0], d, goal))
		if f.NeedsRetry(d, goal, now) {
			return why.Code.Because("%s, and has no attempt left in %s", why.Text, f.Campaign(goal.Cause).title()).Then(retryOrChange)
		}
		return why
	}
	if past := f.past(domainOf(d.Status())); past != nil && past.rootUnknown() {
		return reason.ForeignDomain.Because("the device has heard the handover from %s, and has not followed it", past.Trust.Domain).
			Then("draft another handover, and sign it with that epoch's root key too")
	}
	return nil
}

// describe says what a message means to an operator.
func (f *FleetState) describe(message Message, d *Device, goal Goal) string {
	switch c := f.Campaign(goal.Cause); {
	case message.Kind == statement.KindIntent && goal.Action == ActionStop:
		return fmt.Sprintf("the order to stop, since %s", goal.Why.Text)
	case message.Kind == statement.KindIntent && c != nil:
		return fmt.Sprintf("its update to %s from %s", cmp.Or(goal.SlotVersion, f.Bundles[goal.Bundle.SHA256].Title()), c.title())
	case message.Kind == statement.KindGrant && (d.desired().AttemptsLeft == 0 || d.Commands.RetryDownload.Stop != ""):
		return "its retry"
	case message.Kind == statement.KindGrant && c != nil && d.hasWaiver(c) && !d.desired().BudgetWaived && d.Status().Data.IsLimited():
		return "the waiver of its data budget"
	case message.Kind == statement.KindGrant:
		return "its approval"
	}
	return "the " + StatementWords(message.Kind)
}

// StatementWords names a kind of statement for an operator.
func StatementWords(kind statement.Kind) string {
	return cmp.Or(map[statement.Kind]string{
		statement.KindIntent:      "order to install or to stop",
		statement.KindGrant:       "approval or retry",
		statement.KindHandover:    "handover to new keys",
		statement.KindResolution:  "verdict",
		statement.KindReconcile:   "reconciliation",
		statement.KindLedger:      "reconciliation of its ledger",
		statement.KindAssumptions: "list of assumptions",
		statement.KindRedo:        "order to do an effect again",
	}[kind], "signed order")
}

func (f *FleetState) explainGoal(d *Device, goal Goal) *reason.Reason {
	c, status := f.Campaign(goal.Cause), d.Status()
	member, _ := d.Member(goal.Cause)
	goesOn := !d.Report.Holdable && d.hasAccepted(goal.Cause) && d.accepted().Bundle == goal.Bundle.SHA256 && status.HoldCode != reason.NotHeard
	atRest := d.ActiveAttempt() == nil && (c == nil || goal.Settled && member.Progress.IsSuccess())
	switch {
	case goal.Action == ActionHold && !goal.Settled && !goesOn:
		return goal.Why
	case atRest && goal.Refusal != nil:
		return goal.Refusal.Then("%s", cmp.Or(goal.Refusal.Next, "give it a campaign for another bundle"))
	case atRest && len(goal.Waiting) > 0:
		return f.Campaign(goal.Waiting[0]).whyWaiting(d)
	case status.Hold != nil && status.HoldCode != reason.BudgetSpent:
		return f.whyHolding(d)
	case d.ActiveAttempt() != nil:
		return d.whyBusy()
	case member.Progress == Failed:
		return d.whyFailed(c)
	case atRest && status.Observed.Health == protocol.HealthFailed:
		return reason.HealthFailed.Because("the device runs version %q, which fails its health check", d.version()).Then("give it a campaign for a release that works")
	case c == nil:
		return f.whyNoCampaign(d)
	case member.Progress.IsSuccess() && (status.Observed.Drift || f.runsOther(d, goal.Bundle.SHA256)):
		return reason.Drift.Because("the device succeeded in campaign %s, but now runs version %q, which is not that bundle", c.Spec.Name, d.version())
	case member.Progress.IsSuccess():
		return f.whyUpToDate(d, c)
	case d.hasAccepted(c.ID):
		return reason.DeviceUpdating.Because("the device has accepted campaign %s and is preparing to install", c.Spec.Name)
	}
	return reason.NotApplicable.Because("the device has heard of campaign %s, and has not accepted it", c.Spec.Name).
		Then("look for a rejection in its timeline, or give it a new campaign")
}

// whyHolding is the device's own word, with the campaign's name where the device knows only a generation.
func (f *FleetState) whyHolding(d *Device) *reason.Reason {
	status := d.Status()
	why := &reason.Reason{Code: status.HoldCode, Text: *status.Hold, Next: status.HoldNext}
	if a := d.accepted(); a != nil {
		if rest, found := strings.CutPrefix(why.Text, fmt.Sprintf("generation %d ", a.Generation)); found {
			why.Text = f.Campaign(a.Cause).title() + " " + rest
		}
	}
	return why
}

func (d *Device) whyBusy() *reason.Reason {
	attempt := d.ActiveAttempt()
	doing := map[Progress]string{Installing: "is installing", Written: "has written", Rebooting: "is rebooting into", Verifying: "is checking"}[activeProgress(d, attempt)]
	if doing == "" {
		return attempt.Code.Because("%s", attempt.Text)
	}
	return attempt.Code.Because("the device %s %s: %s", doing, cmp.Or(attempt.Version, attempt.Bundle.Short()), attempt.Text)
}

func (c *Campaign) whyWaiting(d *Device) *reason.Reason {
	member, listed := d.Member(c.ID)
	if !listed {
		member = d.latecomer(c)
	}
	open := c.OpenWave()
	if member.Wave <= open {
		return reason.AwaitingWave.Because("the device waits for its turn: campaign %s has the most devices in flight that it allows, %d", c.Spec.Name, c.Spec.MaxInFlight).
			Then("wait for those to finish")
	}
	why := reason.AwaitingWave.Because("the device is in wave %d of campaign %s, which is %s with wave %d open", member.Wave, c.Spec.Name, c.State, open)
	advance := fmt.Sprintf("pawl-fleet campaign advance --wave %d %s", open+1, Operand(c.Spec.Name))
	switch {
	case !c.State.IsActive():
		return why.Then("resume the campaign, so that its waves go on")
	case c.Spec.ManualAdvance:
		return why.Then("an operator opens each wave; for wave %d: %s", open+1, advance)
	}
	return why.Then("wait for wave %d to pass, or open the next now: %s", open, advance)
}

func (d *Device) whyFailed(c *Campaign) *reason.Reason {
	attempt, _ := d.latestAttempt(c.ID)
	switch {
	case attempt == nil:
		return reason.BudgetSpent.Because("the device failed campaign %s, and has lost the record of how", c.Spec.Name).Then("give it another campaign")
	case attempt.State.Succeeded():
		return reason.SoakFailed.Because("the device confirmed campaign %s, and turned unhealthy or left the release during the soak", c.Spec.Name).
			Then("retry the device once it is healthy, or give it another campaign")
	}
	outcome := "failed"
	if attempt.State == protocol.RolledBack {
		outcome = "was rolled back"
	}
	cause := attempt.Text
	if ruled := d.lastAct(func(a Act) bool { return a.Name != "" && a.Attempt == attempt.ID && stoppedBy(attempt, a.Name) }); ruled != nil && !d.doubts(ruled.Key) {
		cause = fmt.Sprintf("effect %s was in doubt until %s ruled %s", ruled.Name, ruled.By, ruled.Deed)
	}
	return attempt.Code.Because("%s; the update to %s %s, and the device runs %s", reason.Clip(cause, reason.MaxTextBytes/2),
		cmp.Or(attempt.Version, attempt.Bundle.Short()), outcome, cmp.Or(d.version(), "an unknown version")).Then(retryOrChange)
}

func (d *Device) doubts(key string) bool {
	return slices.ContainsFunc(d.Status().Ledger.Attention, func(effect protocol.Effect) bool { return effect.Key == key })
}
