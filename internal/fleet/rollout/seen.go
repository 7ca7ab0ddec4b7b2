package rollout

import (
	"cmp"
	"fmt"

	"github.com/dustin/go-humanize/english"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Seen is what an operator saw of a campaign. What is left out is not checked.
type Seen struct {
	State State
	// Stops tells a pause or a halt from an earlier one.
	Stops *int
}

// IsNamed reports whether the operator said what they saw. Only then is a repeated action refused.
func (s Seen) IsNamed() bool { return s.State != "" || s.Stops != nil }

// CheckSeen refuses an action on a campaign that has moved on, and says where to and by whom.
func (c *Campaign) CheckSeen(seen Seen, tallies Tallies) error {
	switch {
	case seen.State != "" && seen.State != c.State:
		return reason.Stale.Because("%s", c.describeState(tallies))
	case seen.Stops == nil || *seen.Stops == c.Stops:
		return nil
	case c.State.IsActive():
		return reason.Stale.Because("%s was paused or halted meanwhile, and is %s again%s", c.title(), c.State, c.afterLastAct())
	}
	return reason.Stale.Because("%s, which is not the pause or halt that you saw", c.describeState(tallies))
}

// CheckSeenToEnd is CheckSeen for a cancel or a recall. A halt only adds to their cause, so it does not make them stale.
func (c *Campaign) CheckSeenToEnd(seen Seen, tallies Tallies) error {
	if c.State == Halted && seen.State.IsActive() {
		return nil
	}
	return c.CheckSeen(seen, tallies)
}

// CheckFailures refuses an action that names another number of failed devices than the campaign has.
func (c *Campaign) CheckFailures(seen *int, tallies Tallies) error {
	if failures := tallies.Total().Failures(); seen != nil && *seen != failures {
		return c.otherFailures(failures, *seen)
	}
	return nil
}

func (c *Campaign) otherFailures(failures, seen int) *reason.Reason {
	return reason.Stale.Because("campaign %s has %s now, not %d%s", c.Spec.Name, english.Plural(failures, "failure", ""), seen, c.afterLastAct())
}

// CheckAttempt refuses a retry of a device that has made another attempt than its operator saw.
func (d *Device) CheckAttempt(c *Campaign, seen statement.AttemptID) error {
	if last := d.LastAttempt(); seen != "" && last != nil && last.ID != seen {
		return reason.Stale.Because("%s", d.lastDeed(DeedRetried, c.ID).explain("the last attempt of %s is not the one that you saw: it is %s", d.ID, last.State))
	}
	return nil
}

func (c *Campaign) describeState(tallies Tallies) string {
	switch {
	case c.State == Halted:
		return fmt.Sprintf("%s is halted: %s", c.title(), c.whyHalted(tallies))
	case c.State.IsActive():
		return fmt.Sprintf("%s is %s%s", c.title(), c.State, c.afterLastAct())
	}
	return fmt.Sprintf("%s was %s", c.title(), cmp.Or(c.Cause, string(c.State)))
}

func (c *Campaign) afterLastAct() string {
	if c.LastAct == "" {
		return ""
	}
	return "; it was last " + c.LastAct
}
