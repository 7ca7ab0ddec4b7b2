package rollout

import (
	"time"

	"pawl/internal/wire/statement"
)

// Issue makes the intent that brings a device to its goal, or returns nil if it needs none.
// A new one must be stored before it is signed.
func (f *FleetState) Issue(d *Device, goal Goal, now time.Time) (a *Assignment, isNew bool) {
	switch goal.Action {
	case ActionInstall:
		a, isNew = f.issueInstall(d, goal, now)
	case ActionStop:
		a, isNew = f.issueTombstone(d, goal.unwanted, now)
	default:
	}
	if a == nil || a.Tombstone > statement.MaxGeneration {
		return nil, false
	}
	return a, isNew
}

func (f *FleetState) issueInstall(d *Device, goal Goal, now time.Time) (*Assignment, bool) {
	last, mark := d.lastAssignment(), f.mark(d)
	same := last != nil && last.Cause == goal.Cause && last.Bundle == goal.Bundle.SHA256 && !d.hasOutgrown(last, goal) && !f.hasOtherReuseTerms(d, last, goal)
	accepted := same && d.accepted() == last
	active := d.attempting(goal.Cause)
	switch {
	case !f.isCurrent(d), goal.Settled && !accepted:
		return nil, false
	case active != nil && active.Epoch != f.Trust.Epoch && active.Bundle == goal.Bundle.SHA256 && mark == 0:
		return nil, false // The same intent in the new epoch would supersede that attempt, and withdraw its slot.
	case accepted, same && last.Epoch == f.Trust.Epoch && mark < last.Generation:
		return last, false
	}
	c := f.Campaign(goal.Cause)
	install, _ := c.installOf(goal.Bundle.SHA256)
	generation := max(install.Generation, mark+1, f.usedUp(d)+1)
	// A handover changes nothing but the epoch, so the intent keeps its numbers.
	continues := same && last.Epoch != f.Trust.Epoch && mark < last.Generation
	if continues {
		generation = last.Generation
	}
	intent := c.intent(f.Trust.Domain, generation, d.ID, goal.Target)
	a := d.NewAssignment(c.ID, intent, Payload(intent), now)
	if continues {
		a.Tombstone = last.Tombstone
	}
	return &a, true
}

// hasOutgrown reports whether an intent that has not started rules out the version that the device has come to run.
func (d *Device) hasOutgrown(a *Assignment, goal Goal) bool {
	if a.Version == d.version() || d.attempting(a.Cause) != nil || goal.Settled {
		return false
	}
	given, wanted := Install{FromVersions: a.Intent().Policy.FromVersions}, Install{FromVersions: goal.FromVersions}
	return !given.admits(d.version()) && wanted.admits(d.version())
}

func (f *FleetState) issueTombstone(d *Device, unwanted work, now time.Time) (*Assignment, bool) {
	last, given, mark := d.lastAssignment(), unwanted.assignment, f.mark(d)
	if last != nil && last.Bundle == "" && last.Epoch == f.Trust.Epoch && mark < last.Generation {
		return last, false
	}
	cause, generation := ID(0), max(mark, f.usedUp(d))+1
	reserved := given != nil && mark < given.Tombstone
	derived := reserved && f.accountsForTombstone(d, given)
	if given != nil {
		cause = given.Cause
	}
	if derived || reserved && given == last {
		generation = given.Tombstone
	}
	intent := Tombstone(f.Trust.Domain, generation, d.ID)
	return new(d.NewAssignment(cause, intent, Payload(intent), now)), !derived
}

// Tombstone is the intent to install nothing. Its encoding must never change, since most are not stored.
func Tombstone(domain statement.Domain, generation statement.Generation, device statement.DeviceID) statement.Intent {
	return statement.Intent{Domain: domain, Generation: generation, Action: statement.None, Scope: statement.Scope{Devices: []statement.DeviceID{device}}}
}

func (c *Campaign) intent(domain statement.Domain, generation statement.Generation, device statement.DeviceID, target Target) statement.Intent {
	intent := Tombstone(domain, generation, device)
	intent.Action, intent.Artifact, intent.Transition = statement.Install, target.Bundle, target.Transition
	intent.Policy = statement.Policy{Attempts: c.Spec.Attempts, NotBefore: c.Spec.NotBefore, NotAfter: c.Spec.NotAfter, Approval: c.Spec.Approval}
	if intent.Policy.ReuseSlot, intent.Policy.SlotVersion = target.ReuseSlot, target.SlotVersion; target.ReuseSlot && !target.Bundle.HasFile() {
		intent.Artifact = statement.Artifact{}
	}
	if len(target.FromVersions) > 0 {
		intent.Policy.FromVersions = target.FromVersions
	}
	return intent
}

// ChangesNoCount reports whether storing a new assignment leaves the device's other rows as good as they are.
func (f *FleetState) ChangesNoCount(d *Device, a *Assignment) bool {
	member, listed := d.Member(a.Cause)
	waits := member.Progress == Pending || member.Progress == Released
	return listed && waits && a.Bundle != "" && f.Campaign(a.Cause).Spec.MaxInFlight == 0
}
