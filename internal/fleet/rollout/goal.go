package rollout

import (
	"time"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Action is what a device is to do.
type Action string

// The actions of a goal.
const (
	ActionNone    Action = "none"
	ActionInstall Action = "install"
	// ActionHold gives no install, and stops the device where it is.
	ActionHold Action = "hold"
	// ActionStop takes back work that is cancelled or recalled.
	ActionStop Action = "stop"
)

// Target is a bundle with the terms that differ from device to device.
type Target struct {
	Bundle       statement.Artifact
	Transition   string
	FromVersions []string
	ReuseSlot    bool
	SlotVersion  string
}

// Goal is what the fleet wants of one device.
type Goal struct {
	Action Action
	// Why explains a hold or a stop.
	Why *reason.Reason
	// Cause is the campaign or the recall that wants Target, also during a hold or a stop. It is zero if none does.
	Cause ID
	Target
	// Settled means that the device has its result, good or bad, and is not given Target again.
	Settled bool
	// Waiting are the campaigns that it is in and cannot follow yet, newest first.
	Waiting []ID
	// Refusal is why campaign RefusedBy, which is open to it, leaves it as it is.
	Refusal   *reason.Reason
	RefusedBy ID
	// Stranded is set if it runs a recalled bundle and has no way back.
	Stranded *reason.Reason
	// Unreleased is set if it waits for an operator's word, after an upgrade or a restore.
	Unreleased *reason.Reason

	// unwanted is what a stop takes back.
	unwanted work
}

// gives reports whether the goal may lead to an intent to install.
func (g Goal) gives() bool { return g.Action == ActionInstall && !g.Settled }

// Goal decides what a device should do. It needs all the rows that OldestNeeded asks for.
func (f *FleetState) Goal(d *Device, now time.Time) Goal {
	if d.Revoked {
		return Goal{Action: ActionNone}
	}
	goal := f.wanted(d, now)
	// A campaign's recall leaves a device with the intent that it has, and lets it have no other for that bundle.
	if recall := f.forbidding(d, f.Campaign(goal.Cause), goal.Bundle.SHA256); recall != nil && goal.gives() && !f.mayKeepIntent(d, goal) {
		goal = Goal{Action: ActionNone, Waiting: goal.Waiting, Stranded: goal.Stranded, Refusal: f.whyForbidden(recall, goal.Bundle.SHA256), RefusedBy: goal.Cause}
	}
	goal.Unreleased = f.unreleased(d, goal)
	if why := f.obstacle(d, goal); why != nil {
		goal.Action, goal.Why = ActionHold, why
	}
	// A new install takes the place of any work, and a frozen fleet signs nothing.
	if goal.gives() || f.Freeze != nil {
		return goal
	}
	return f.orStop(d, goal)
}

// mayKeepIntent reports whether the device has the goal's intent and was given none since, and its bundle is not recalled everywhere.
func (f *FleetState) mayKeepIntent(d *Device, goal Goal) bool {
	return d.hasAccepted(goal.Cause) && d.accepted() == d.lastAssignment() && f.BundleRecall(goal.Bundle.SHA256) == nil
}

// wanted is the goal if nothing stands in the way.
func (f *FleetState) wanted(d *Device, now time.Time) Goal {
	if d.Retired {
		return Goal{Action: ActionNone}
	}
	recall := f.takingBack(d)
	goal := f.follow(d, recall != nil)
	if recall == nil {
		goal.Stranded = f.strandedByRestore(d, goal)
		return f.orWayBackTaken(d, goal)
	}
	overridden := goal.Cause != 0 && f.runs(d, goal.Bundle.SHA256)
	if overridden || f.canInstallNow(d, goal, now) {
		return goal
	}
	target, found := f.wayBack(d, recall, now)
	if !found {
		goal.Stranded = f.strandedReason(d, recall)
		return goal
	}
	if goal.Cause != 0 {
		goal.Waiting = append(goal.Waiting, goal.Cause)
	}
	goal.Action, goal.Cause, goal.Target, goal.Settled = ActionInstall, recall.ID, target, false
	return goal
}

// obstacle says why the device must hold, if it must.
func (f *FleetState) obstacle(d *Device, goal Goal) *reason.Reason {
	c, begun := f.Campaign(goal.Cause), f.campaignUnderWay(d)
	switch {
	case f.Freeze != nil:
		return reason.Of(f.CheckNotFrozen())
	case c != nil && c.holds(d):
		return c.whyHeld()
	case begun != nil && begun.holds(d) && !goal.gives():
		return begun.whyHeld() // No intent is due that would end the attempt.
	case d.needsReconcile():
		return reason.DeviceBehind.Because("the device is given no install until it is reconciled")
	case c == nil || goal.Settled || goal.Unreleased != nil:
		return goal.Unreleased
	case d.Report != nil && !d.observed():
		return reason.AwaitingCheckIn.Because("the device has not yet said what it runs")
	case f.mayBeOtherBoard(d, goal.Bundle.SHA256):
		return reason.UnknownBoard.Because("the fleet has bundles for several boards, and does not know the compatible of device %s", d.ID)
	}
	return d.tooOldFor(c, goal.Target)
}

// campaignUnderWay returns the cause of the device's active attempt or else of its next, unless that has ended.
// The device need not follow it any more. Even an intent that has expired is good again when a clock goes back.
func (f *FleetState) campaignUnderWay(d *Device) *Campaign {
	var begun work
	if active := d.ActiveAttempt(); active != nil {
		begun.assignment = d.AssignmentWith(active.Digest)
	} else if desired := d.desired(); desired.AttemptsLeft > 0 {
		begun.assignment = d.AssignmentWith(desired.Digest)
	}
	if c := f.causeOf(begun); c != nil && !c.State.Ended() {
		return c
	}
	return nil
}

// unreleased keeps an upgrade of the server and a restore from moving a device by themselves.
func (f *FleetState) unreleased(d *Device, goal Goal) *reason.Reason {
	switch {
	case goal.Cause == 0:
		return d.lostWork()
	case goal.Settled || !d.Parked.has(goal.Cause):
		return nil
	}
	return reason.AwaitingRelease.Because("since the server's upgrade, %s would take the device to %s", f.Campaign(goal.Cause).title(), f.bundleOrSlot(d, goal.Bundle.SHA256).Title()).
		Then("pawl-fleet queue release %s", Operand(d.ID))
}

// holds reports whether a pause or a halt applies to the device.
func (c *Campaign) holds(d *Device) bool {
	return !c.State.IsActive() && d.Commands.Passes != Stop{c.ID, c.Stops}
}

// whyHeld is told to the device, whose log an operator with a scope reads. So it has no numbers of other devices.
func (c *Campaign) whyHeld() *reason.Reason {
	if c.State == Halted {
		return reason.CampaignHalted.Because("campaign %s is halted by failures, and holds the device", c.Spec.Name)
	}
	return reason.CampaignPaused.Because("campaign %s is %s", c.Spec.Name, c.Cause)
}

func (c *Campaign) title() string {
	if c.Kind == KindRecall {
		return "recall " + c.Spec.Name
	}
	return "campaign " + c.Spec.Name
}
