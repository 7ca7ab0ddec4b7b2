package rollout

import (
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// Concern is the campaign that a device's page is about, with the intent that the device should hold for it.
type Concern struct {
	Member     Member
	Generation statement.Generation
	// Bundle is empty for a tombstone.
	Bundle digest.SHA256
	// SlotVersion is set for a release that has no bundle.
	SlotVersion string
}

// Concern is about the goal's cause, or else about the last thing that the device was given. It is zero if there is neither.
func (f *FleetState) Concern(d *Device, goal Goal, now time.Time) Concern {
	a := d.lastAssignment()
	switch {
	case goal.Action == ActionStop:
		a, _ = f.Issue(d, goal, now)
	case goal.Cause != 0:
		return f.concernWith(d, goal, now)
	case a != nil && f.isCancelled(d, a):
		a = &Assignment{Cause: a.Cause, Generation: a.Tombstone}
	}
	if a == nil {
		return Concern{}
	}
	member, _ := d.Member(a.Cause)
	return Concern{member, a.Generation, a.Bundle, f.bundleOrSlot(d, a.Bundle).slotVersion()}
}

// Upcoming is about the newest campaign that the device waits for, or zero.
func (f *FleetState) Upcoming(d *Device, goal Goal, now time.Time) Concern {
	if len(goal.Waiting) == 0 {
		return Concern{}
	}
	c := f.Campaign(goal.Waiting[0])
	member, _ := d.Member(c.ID)
	target, _ := f.targetIn(c, d, member)
	return f.concernWith(d, Goal{Cause: c.ID, Target: target}, now)
}

func (f *FleetState) concernWith(d *Device, goal Goal, now time.Time) Concern {
	c := f.Campaign(goal.Cause)
	member, listed := d.Member(c.ID)
	if !listed {
		member = d.latecomer(c)
	}
	install, _ := c.installOf(goal.Bundle.SHA256)
	concern := Concern{member, install.Generation, goal.Bundle.SHA256, f.bundleOrSlot(d, goal.Bundle.SHA256).slotVersion()}
	if given := d.lastInstallFor(c.ID); given != nil && given.Bundle == concern.Bundle {
		concern.Generation = given.Generation
	}
	goal.Action = ActionInstall
	if due, _ := f.Issue(d, goal, now); due != nil {
		concern.Generation = due.Generation
	}
	return concern
}
