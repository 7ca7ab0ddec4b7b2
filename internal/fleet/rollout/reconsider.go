package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Placement is where a device stands among the campaigns.
type Placement struct {
	// Members and Assignments are in order, and have all of the device's from campaign Oldest on.
	// Older ones are finished, and are loaded only on demand. All three are stored apart.
	Members     []Member     `json:"-"`
	Assignments []Assignment `json:"-"`
	Oldest      ID           `json:"-"`
	// Notice is what its goal asks of an operator.
	Notice *QueueItem `json:"notice,omitempty"`
	// GoalNeed is its goal's share of the fleet's needs.
	GoalNeed DeviceNeed `json:"goal_need,omitzero"`
	// Unheld is the campaign that it works on with an agent that cannot be held.
	Unheld ID `json:"unheld,omitzero"`
	// Drifted is whether it has left the release of its goal, which a device that has lost its record cannot see.
	Drifted bool `json:"drifted,omitzero"`
	// Parked is set by the migration from schema 1, until an operator releases the device.
	Parked Parked `json:"parked,omitzero"`
	// AssignedLabels are the operators'.
	AssignedLabels map[string]string `json:"assigned,omitempty"`
}

// Parked names the causes that may not move a device by themselves: those below one, and one more.
type Parked struct {
	Below ID `json:"below,omitzero"`
	Cause ID `json:"cause,omitzero"`
}

func (p Parked) has(cause ID) bool { return cause < p.Below || cause == p.Cause }

// LacksRows reports whether a decision about the device needs rows from before Oldest.
func (f *FleetState) LacksRows(d *Device) bool { return d.Oldest > 0 && f.oldestWanted(d) < d.Oldest }

// oldestWanted is the oldest campaign that may bear on the device's goal. A recall can take it back to any.
func (f *FleetState) oldestWanted(d *Device) ID {
	if slices.ContainsFunc(f.Campaigns, func(c *Campaign) bool { return c.Recall != nil && (f.takesBack(c, d) || f.mayComeToRun(c, d)) }) {
		return 0
	}
	floor := f.floor(d)
	oldest := floor
	for _, c := range f.Campaigns {
		// The device's place in a recalled campaign puts it in that recall's scope.
		if recall := c.Recall; recall != nil && recall.Campaign != 0 && recall.Campaign < oldest && f.isOfferedSince(floor, recall) {
			oldest = recall.Campaign
		}
	}
	return oldest
}

// isOfferedSince reports whether a campaign from this one on has a recalled bundle, as its own or as a stone.
func (f *FleetState) isOfferedSince(first ID, recall *Recall) bool {
	return slices.ContainsFunc(f.Campaigns[min(first-1, f.LastCampaign()):], func(c *Campaign) bool {
		return c.Kind == KindInstall && slices.ContainsFunc(recall.Bundles, func(bundle statement.Artifact) bool {
			_, has := c.installOf(bundle.SHA256)
			return has && recall.names(bundle.SHA256)
		})
	})
}

// Reconsider draws the consequences of whatever has happened to a device or its fleet: it brings
// the device's places in campaigns into line with its report and its goal, which it returns.
func (f *FleetState) Reconsider(d *Device, now time.Time) Goal {
	// A handover ends this before the device reports again, which may take a trip with a stick.
	d.Foreign = d.Foreign && f.EpochStatus(domainOf(d.Status())) != EpochRetired
	var unplaced []ID
	for i, member := range d.Members {
		c := f.Campaign(member.Campaign)
		member.Cancelled = member.Cancelled || d.forgotFailure(member) // Only a tombstone stops a device that has the intent.
		result := f.result(c, d, member)
		if d.noteOutcome(c, result); result == idle {
			unplaced = append(unplaced, c.ID)
		}
		if result != idle || member.Progress.HasResult() {
			member.Progress = result
		}
		d.Members[i] = member
	}
	goal := f.Goal(d, now)
	for _, id := range append([]ID{goal.Cause, goal.RefusedBy}, goal.Waiting...) {
		if _, listed := d.Member(id); !listed && id != 0 {
			d.join(f.Campaign(id))
			unplaced = append(unplaced, id)
		}
	}
	for _, id := range unplaced {
		if member, _ := d.Member(id); f.Campaign(id).Kind == KindInstall {
			member.Progress = f.idleProgress(f.Campaign(id), d, member, goal)
			d.PutMember(member)
		}
	}
	f.placeInRecalls(d, goal)
	f.markMembers(d)
	if d.Commands.Approvals, d.GoalNeed = f.liveApprovals(d), f.goalNeed(d, goal); len(d.Commands.Approvals) == 0 {
		d.Commands.Approvers = nil
	}
	d.Notice, d.Unheld, d.DueAt, d.Oldest = notice(goal), d.unheld(), f.silentAt(d), f.oldestNeeded(d)
	member, _ := d.Member(goal.Cause)
	d.Drifted = member.Progress.IsSuccess() && f.runsOther(d, goal.Bundle.SHA256)
	return goal
}

// markMembers sets what is counted of each place besides its progress.
func (f *FleetState) markMembers(d *Device) {
	for i, member := range d.Members {
		c := f.Campaign(member.Campaign)
		// A campaign that is over keeps its successes.
		stays := member.Progress == Succeeded && !c.InProgress() && !member.Retired
		d.Members[i].Failure, d.Members[i].Retired = d.failureIn(c, member), d.Retired && !stays
	}
	f.markReplaced(d)
}

func (f *FleetState) placeInRecalls(d *Device, goal Goal) {
	for _, c := range f.Campaigns {
		member, listed := d.Member(c.ID)
		unloaded := c.ID < d.Oldest
		if c.Kind != KindRecall || unloaded || !listed && c.State.Ended() {
			continue
		}
		if !listed {
			member = d.latecomer(c)
		}
		if member.Progress = f.recallProgress(c, d, member, goal); member.Progress == idle {
			d.Members = slices.DeleteFunc(d.Members, func(m Member) bool { return m.Campaign == c.ID })
			continue
		}
		if f.takesBack(c, d) {
			member.From = d.version()
		}
		d.PutMember(member)
	}
}

func (f *FleetState) liveApprovals(d *Device) (live []ID) {
	for _, id := range d.Commands.Approvals {
		if id >= f.floor(d) && !f.Campaign(id).State.Ended() {
			live = append(live, id)
		}
	}
	return live
}

// oldestNeeded is the oldest campaign whose rows the next decision about the device may read or change.
func (f *FleetState) oldestNeeded(d *Device) ID {
	oldest := f.oldestWanted(d)
	for _, member := range d.Members {
		failedRecall := member.Progress.IsFailure() && f.Campaign(member.Campaign).Kind == KindRecall
		if over := slices.Contains([]Progress{Succeeded, Failed, Dropped}, member.Progress); !over || failedRecall {
			oldest = min(oldest, member.Campaign)
		}
	}
	last, usedUp := d.LastAttempt(), f.usedUp(d)
	for i := range d.Assignments {
		a := &d.Assignments[i]
		inUse := a.Digest == d.desired().Digest || last != nil && a.Digest == last.Digest || a.Digest == d.Hawkbit.Action.Intent
		if inUse || f.mayYetAccept(d, a) || a == d.lastAssignment() || a.Tombstone == usedUp {
			oldest = min(oldest, a.Cause)
		}
	}
	return oldest
}

// notice is what a goal asks of an operator, or nil.
func notice(goal Goal) *QueueItem {
	switch {
	case goal.Stranded != nil:
		return &QueueItem{Question: QuestionStranded, Key: "recall", Reason: *goal.Stranded}
	case goal.Unreleased != nil:
		return &QueueItem{Question: QuestionRelease, Key: "install", Reason: *goal.Unreleased}
	}
	return nil
}

// Release lets a device go on that waits for an operator's word since an upgrade or a restore.
func (d *Device) Release() error {
	if d.Notice == nil || d.Notice.Question != QuestionRelease {
		return reason.WrongState.Because("device %s does not wait to be released", d.ID).Then("pawl-fleet device show %s", Operand(d.ID))
	}
	if d.Parked = (Parked{}); d.lostWork() != nil {
		d.ReleasedAttempt = d.ActiveAttempt().ID
	}
	return nil
}

func (d *Device) unheld() ID {
	i := slices.IndexFunc(d.Members, func(m Member) bool { return m.Progress != Released && slices.Contains(InFlight(), m.Progress) })
	if i < 0 || d.Report.Holdable {
		return 0
	}
	return d.Members[i].Campaign
}

// allFields spares each trimmed device its own copy of the usual list.
var allFields = statement.IntentFields()

// Trimmed is a copy with only what Goal, Answer and NeedsReport read. A replica keeps
// one for each device that it serves, so that an idle check-in reads no database.
func (d *Device) Trimmed() *Device {
	trimmed := *d
	trimmed.Claims, trimmed.Ahead, trimmed.Notice, trimmed.ForgottenVersions, trimmed.ProofDigest = nil, nil, nil, nil, ""
	trimmed.GoalNeed = DeviceNeed{}
	if !d.LacksSecret() {
		trimmed.ReportKey = ""
	}
	trimmed.Members = slices.Clone(slices.DeleteFunc(slices.Clone(d.Members), func(m Member) bool { return m.Campaign < d.Oldest }))
	trimmed.Assignments = slices.Clone(slices.DeleteFunc(slices.Clone(d.Assignments), func(a Assignment) bool { return a.Cause < d.Oldest }))
	if d.Report == nil {
		return &trimmed
	}
	report := *d.Report
	if slices.Equal(report.Fields, allFields) {
		report.Fields = allFields
	}
	if report.Ledger, report.Status.Ledger.Attention = nil, nil; report.Status.Observed.Booted != "" {
		report.Status.Observed.Slots = nil
	}
	report.Status.Attempts = []protocol.Attempt(nil)
	for _, attempt := range d.attempts() {
		if attempt.Text, attempt.Next = "", ""; trimmed.AssignmentWith(attempt.Digest) != nil || attempt.ID == d.LastAttempt().ID {
			report.Status.Attempts = append(report.Status.Attempts, attempt)
		}
	}
	trimmed.Report = &report
	return &trimmed
}
