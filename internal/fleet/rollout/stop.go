package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// work is an install that a device has begun, or may.
type work struct {
	bundle digest.SHA256
	// assignment is nil if the database does not have it.
	assignment *Assignment
}

// work lists what a tombstone in the current epoch could take back, newest first.
func (f *FleetState) work(d *Device) (all []work) {
	for i := range slices.Backward(d.Assignments) {
		if a := &d.Assignments[i]; a.Bundle != "" && a.Epoch == f.Trust.Epoch && f.mayYetAccept(d, a) {
			all = append(all, work{a.Bundle, a})
		}
	}
	// A handover drops the desired intent, and leaves its attempt running.
	switch desired, active := d.desired(), d.ActiveAttempt(); {
	case f.mark(d) > 0 && desired.Action == statement.Install:
		all = append(all, work{desired.Artifact.SHA256, d.AssignmentWith(desired.Digest)})
	case f.mark(d) == 0 && active != nil:
		all = append(all, work{active.Bundle, d.AssignmentWith(active.Digest)})
	}
	return all
}

// orStop turns a goal into a stop if the device has work that is not wanted.
func (f *FleetState) orStop(d *Device, goal Goal) Goal {
	for _, w := range f.work(d) {
		if why := f.whyUnwanted(d, goal, w); why != nil {
			goal.Action, goal.Why, goal.unwanted = ActionStop, why, w
			break
		}
	}
	return goal
}

var workTakenBack = reason.CampaignEnded.Because("its work was taken back")

// StopAtOnce is the answer for a device whose work is cancelled or recalled everywhere, or zero. It needs no
// older row and no write, so a crowd that waits gets it first. What each does next is the answer to its report.
func (f *FleetState) StopAtOnce(d *Device, now time.Time) Answer {
	all := f.work(d)
	if f.Freeze != nil || len(all) == 0 {
		return Answer{}
	}
	// Only the newest counts, since an install that the device was given later takes the place of the others.
	if w := all[0]; w.assignment != nil && (f.isCancelled(d, w.assignment) || f.BundleRecall(w.bundle) != nil) {
		if answer := f.Answer(d, Goal{Action: ActionStop, Why: workTakenBack, unwanted: w}, now); answer.New == nil {
			return answer
		}
	}
	return Answer{}
}

func (f *FleetState) whyUnwanted(d *Device, goal Goal, w work) *reason.Reason {
	a, cause := w.assignment, f.causeOf(w)
	if a != nil && f.isCancelled(d, a) {
		return reason.CampaignEnded.Because("%s", f.whyCancelled(d, a.Cause))
	}
	if recall := f.forbidding(d, cause, w.bundle); recall != nil && !f.isLeftOn(d, w.bundle) {
		return f.whyForbidden(recall, w.bundle)
	}
	if a != nil && a.Cause == goal.Cause && goal.Settled && a.Bundle != goal.Bundle.SHA256 && cause.owns(a.Bundle) && a.Outcome == "" {
		return reason.NotApplicable.Because("the device has failed on a stepping stone of %s", cause.title())
	}
	if d.isFromBeforeClient(a) && a.Cause != goal.Cause {
		return reason.NotApplicable.Because("its hawkBit client has installed another bundle since %s", cause.title())
	}
	if a == nil || a.Cause == goal.Cause || a.Outcome != "" || d.attempting(a.Cause) != nil {
		return nil
	}
	if leftAlone := goal.Cause == 0 || goal.Settled; leftAlone && !slices.Contains(goal.Waiting, a.Cause) {
		return reason.NotApplicable.Because("%s is no longer for this device", cause.title())
	}
	return nil
}

// isLeftOn reports whether the device had a forbidden bundle from elsewhere. Only a campaign's recall leaves such a device alone.
func (f *FleetState) isLeftOn(d *Device, bundle digest.SHA256) bool {
	return d.Running.Bundle == bundle && f.takingBack(d) == nil && f.BundleRecall(bundle) == nil
}

func (f *FleetState) causeOf(w work) *Campaign {
	if w.assignment == nil {
		return nil
	}
	return f.Campaign(w.assignment.Cause)
}

// isCancelled reports whether the assignment's cause has ended, for all devices or for this one.
func (f *FleetState) isCancelled(d *Device, a *Assignment) bool {
	member, _ := d.Member(a.Cause)
	return a.Bundle != "" && (member.Cancelled || f.Campaign(a.Cause).State.Ended())
}

// accountsForTombstone reports whether the database will always show why an assignment's
// tombstone was signed. Such a one needs no row, and proves no restore when it comes back.
func (f *FleetState) accountsForTombstone(d *Device, a *Assignment) bool {
	wasRecalled := func(c *Campaign) bool { return c.Recall != nil && c.Recall.Bundles.Has(a.Bundle) }
	return f.isCancelled(d, a) || slices.ContainsFunc(f.Campaigns, wasRecalled)
}
