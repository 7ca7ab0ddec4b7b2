package rollout

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Standing is what is counted of a campaign's devices.
type Standing struct {
	Tallies Tallies
	// Unheld counts those at work on it whose agents cannot be held.
	Unheld int
	// Unlinked counts those at work on it that report by file, which no hold reaches.
	Unlinked int
	// Failed are the first few that have failed, for a recall.
	Failed []statement.DeviceID
}

// Why explains the campaign's state.
func (c *Campaign) Why(s Standing) *reason.Reason {
	why := c.whyState(s)
	if c.Spec.CountWritten {
		return why.Code.Because("%s; %s", why.Text, countsWritten).Then("%s", why.Next)
	}
	return why
}

const countsWritten = "hawkBit devices that report no version count as a success once written, with no proof that they boot"

func (c *Campaign) whyState(s Standing) *reason.Reason {
	total, unheld := s.Tallies.Total(), ""
	if s.Unheld > 0 {
		unheld = fmt.Sprintf("; devices that go on, since their agents cannot be held: %d", s.Unheld)
	}
	if s.Unlinked > 0 {
		unheld += fmt.Sprintf("; devices that go on, since they have no link: %d", s.Unlinked)
	}
	switch {
	case c.State == Halted:
		return reason.CampaignHalted.Because("halted: %s%s", c.whyHalted(s.Tallies), unheld)
	case c.State == Paused:
		return reason.CampaignPaused.Because("%s%s", c.Cause, unheld)
	case c.State.Ended():
		return reason.CampaignEnded.Because("%s; devices that have yet to confirm that they stopped: %d", c.Cause, total.Sum(InFlight()...))
	case c.Kind == KindRecall:
		return c.whyRecall(total, s.Failed)
	case c.isGated():
		return c.whyGated()
	case c.OpenWave() == 0:
		return reason.CampaignRunning.Because("it is still listing its devices")
	case len(s.Tallies) == 0:
		return reason.NoDevices.Because("no device meets the selector %s", c.BriefSelector())
	case total.live() == 0:
		return reason.NoDevices.Because("all its devices were dropped: %d", total[Dropped]).Then("cancel it, or see why: pawl-fleet campaign devices %s", Operand(c.Spec.Name))
	case c.State == Completed:
		return reason.CampaignCompleted.Because("completed: %d of %d devices succeeded and %d failed", total.successes(), total.live(), total.Failures())
	}
	return c.whyRunning(s.Tallies[c.OpenWave()])
}

// whyHalted has the present numbers. Cause keeps those of the moment when it halted.
func (c *Campaign) whyHalted(tallies Tallies) string {
	var waves []string
	exceeded := false
	for i, wave := range c.Waves {
		if counts := tallies[i+1]; counts.Failures() > 0 {
			waves = append(waves, fmt.Sprintf("%d of %d devices in wave %d", counts.Failures(), counts.live(), i+1))
			exceeded = exceeded || c.exceeds(counts.Failures()-wave.Forgiven, counts)
		}
	}
	if len(waves) == 0 {
		return "devices had failed, and none counts as failed any more"
	}
	text := fmt.Sprintf("%s failed, and the campaign tolerates %d%%", english.WordSeries(waves, "and"), c.Spec.MaxFailurePercent)
	if !exceeded {
		text += "; more had failed when it halted"
	}
	return text
}

func (c *Campaign) whyRunning(counts Counts) *reason.Reason {
	open := c.OpenWave()
	wave, name := c.Waves[open-1], fmt.Sprintf("wave %d of %d", open, len(c.Waves))
	switch {
	case wave.FinishedAt.IsZero() && c.Spec.Approval && !c.Approved:
		return reason.CampaignRunning.Because("%s waits for an approval: %d of its %d devices have a result", name, counts.results(), counts.live()).
			Then("approve it: pawl-fleet campaign approve %s", Operand(c.Spec.Name))
	case wave.FinishedAt.IsZero() && counts.live() > 0 && counts.Failures() == counts.live():
		return reason.CampaignRunning.Because("all devices of %s have failed, and a wave passes only with a success", name).Then("retry them, or cancel the campaign")
	case wave.FinishedAt.IsZero():
		return reason.CampaignRunning.Because("%s is open: %d of its %d devices have a result, and %d%% must", name, counts.results(), counts.live(), c.Spec.QuorumPercent)
	case c.hasPassed(wave, counts):
		return reason.CampaignRunning.Because("%s has passed, and the next waits for an operator", name).
			Then("open wave %d: pawl-fleet campaign advance --wave %d %s", open+1, open+1, Operand(c.Spec.Name))
	case wave.SoakedAt.IsZero():
		return reason.CampaignRunning.Because("%s soaks until %s", name, c.soakEnd().UTC().Format(time.RFC3339))
	}
	return reason.CampaignRunning.Because("%s has soaked, and waits to hear that its devices are still healthy: %d of %d have yet to say so", name, counts[Soaking], counts.successes())
}

func (c *Campaign) whyRecall(total Counts, failed []statement.DeviceID) *reason.Reason {
	left := english.Plural(total.live()-total[Succeeded], "device", "")
	switch {
	case c.State == Completed && total[Dropped] > 0:
		return reason.CampaignCompleted.Because("completed: %s taken off the bundle; left on it, since they are revoked or the recall is cancelled for them: %d",
			english.Plural(total[Succeeded], "device", ""), total[Dropped])
	case c.State == Completed && total[Succeeded] == 0:
		return reason.CampaignCompleted.Because("completed: no device is known to run the bundle, and any that turns up is taken off it")
	case c.State == Completed:
		return reason.CampaignCompleted.Because("completed: %s taken off the bundle, and no other is known to run it", english.Plural(total[Succeeded], "device", ""))
	case !c.Recall.Counted:
		return reason.CampaignRunning.Because("it is in force, and is still counting its devices: %s so far", left)
	case len(failed) == 0:
		return reason.CampaignRunning.Because("still on the bundle, or yet to confirm a stop: %s", left)
	}
	names := make([]string, len(failed))
	for i, id := range failed {
		names[i] = string(id)
	}
	if more := total.Failures() - len(failed); more > 0 {
		names = append(names, fmt.Sprintf("and %d more", more))
	}
	return reason.CampaignRunning.Because("still on the bundle, or yet to confirm a stop: %s; with no way back, or one that failed: %s", left, strings.Join(names, ", ")).
		Then("upload the bundle that they ran before, or give the recall a fallback")
}
