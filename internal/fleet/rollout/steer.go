package rollout

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"pawl/internal/wire/reason"
)

// PausedBy starts the cause of a pause that an operator has asked for.
const PausedBy = "paused by "

// Pause holds the campaign's devices. In a pause or a halt, it also holds those that were retried meanwhile.
func (c *Campaign) Pause(cause string, tallies Tallies) error {
	if c.State.IsActive() {
		c.State, c.Cause = Paused, cause
	}
	if !c.Unwatched {
		c.Unwatched = true
		for i := range c.Waves {
			c.Waves[i].FailedBeforePause = tallies[i+1].Failures()
		}
	}
	c.Stops++
	return c.CheckLive("paused")
}

// Resume goes on after a pause or a halt. seen is the number of failures that the operator
// saw, and forgives. Without it, only those that came outside a pause are forgiven, and only after a halt.
func (c *Campaign) Resume(seen *int, tallies Tallies) error {
	if err := c.CheckLive("resumed"); err != nil {
		return err
	}
	switch failures := tallies.Total().Failures(); {
	case seen != nil && c.State.IsActive():
		return reason.Stale.Because("campaign %s is %s already, and has %s%s", c.Spec.Name, c.State, english.Plural(failures, "failure", ""), c.afterLastAct())
	case seen != nil && *seen != failures:
		return c.nameFailures(failures, c.otherFailures(failures, *seen))
	case c.State.IsActive():
		return nil
	}
	for i := range c.Waves {
		wave, counts := &c.Waves[i], tallies[i+1]
		if c.Unwatched || c.State == Paused {
			wave.Unseen += max(counts.Failures()-wave.FailedBeforePause, 0)
		}
		switch {
		case seen != nil:
			wave.Forgiven, wave.Unseen = counts.Failures(), 0
		case c.State == Paused:
		case c.exceeds(min(wave.Unseen, counts.Failures()), counts):
			return c.nameFailures(tallies.Total().Failures(), reason.Stale.Because("%s in wave %d of campaign %s came while it was paused",
				english.Plural(wave.Unseen, "failure", ""), i+1, c.Spec.Name))
		default:
			wave.Forgiven = max(counts.Failures()-wave.Unseen, 0)
		}
		wave.FailedBeforePause = 0
	}
	c.State, c.Cause, c.Unwatched = Running, "", false
	return nil
}

func (c *Campaign) nameFailures(failures int, why *reason.Reason) error {
	return why.Then("look at the failed devices; to go on all the same, resume with --failures %d", failures)
}

// Advance opens the next wave without waiting for a quorum or a soak. wave is the one
// that the operator means, or zero. Without it, an advance cannot follow another blindly.
func (c *Campaign) Advance(wave int, tallies Tallies, by string, now time.Time) error {
	open := c.OpenWave()
	switch {
	case wave > 0 && wave <= open:
		return reason.Stale.Because("%s", c.describeOpening(wave))
	case c.State != Running:
		return reason.WrongState.Because("%s, so no wave can be opened", c.describeState(tallies))
	case open == 0 && c.isGated():
		return reason.WrongState.Because("campaign %s waits for a second person, so no wave can be opened", c.Spec.Name).Then("%s", c.howToRelease())
	case open == 0:
		return reason.WrongState.Because("campaign %s is still listing its devices, so no wave can be opened", c.Spec.Name)
	case open == len(c.Waves):
		return reason.WrongState.Because("every wave of campaign %s is already open", c.Spec.Name)
	case wave != 0 && wave != open+1:
		return reason.Stale.Because("the next wave of campaign %s is %d of %d, not %d", c.Spec.Name, open+1, len(c.Waves), wave)
	case wave == 0 && c.Waves[open-1].OpenedBy != "" && tallies[open].results() == 0:
		return reason.Stale.Because("%s, and has no result yet", c.describeOpening(open)).Then("to open the next all the same, advance with --wave %d", open+1)
	}
	c.Waves[open].OpenedAt, c.Waves[open].OpenedBy = now, by
	return nil
}

func (c *Campaign) describeOpening(number int) string {
	wave := c.Waves[number-1]
	text := fmt.Sprintf("wave %d of campaign %s was opened at %s", number, c.Spec.Name, wave.OpenedAt.Format(time.RFC3339))
	if wave.OpenedBy != "" {
		text += " by " + wave.OpenedBy
	}
	return text
}

// Cancel ends the campaign. Each device that was given its intent gets that one's tombstone.
func (c *Campaign) Cancel(by string) {
	if !c.State.Ended() {
		c.State, c.Cause = Cancelled, "cancelled by "+by
	}
}

// CheckLive refuses an action on a campaign that has ended.
func (c *Campaign) CheckLive(action string) error {
	if c.State.Ended() {
		return reason.WrongState.Because("%s, and cannot be %s", c.describeState(nil), action).Then("create a new campaign")
	}
	return nil
}
