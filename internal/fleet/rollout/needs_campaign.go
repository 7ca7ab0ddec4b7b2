package rollout

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
)

// campaignNeed returns the one thing that keeps a campaign from going on, if a person must see to it. others are its devices' needs.
func (f *FleetState) campaignNeed(c *Campaign, facts NeedFacts, others []Need, now time.Time) []Need {
	tallies, open, name := facts.Tallies[c.ID], c.OpenWave(), Operand(c.Spec.Name)
	total, counts := tallies.Total(), tallies[open]
	one := func(id NeedID, next, format string, args ...any) []Need {
		return []Need{{ID: id, Subject: c.Spec.Name, Campaign: c.ID, Reason: c.title() + " " + fmt.Sprintf(format, args...), Next: next}}
	}
	wave := strconv.Itoa(open)
	switch {
	case f.isReplaced(c, total, facts.Replaced[c.ID]):
		return nil
	case c.hasExpired(now):
		return one(needIn(NeedExpired, c.ID, ""), "start a new campaign, or cancel this one: pawl-fleet campaign cancel "+name,
			"expired at %s, with %d of %d devices updated", c.Spec.NotAfter.Format(time.RFC3339), total.successes(), total.live())
	case c.State == Halted:
		return one(needIn(NeedHalted, c.ID, ""), "see why, then resume, recall or replace it: pawl-fleet campaign show "+name,
			"is halted, with %d failed and %d updated of %s", total.Failures(), total.successes(), english.Plural(total.live(), "device", ""))
	case c.State == Paused && strings.HasPrefix(c.Cause, PausedBy):
		return nil
	case c.State == Paused:
		return one(needIn(NeedPaused, c.ID, ""), "resume or cancel it: pawl-fleet campaign resume "+name, "is %s", c.Cause)
	case c.Kind == KindRecall:
	case total.live() == 0:
		return one(needIn(NeedStalled, c.ID, ""), "check its selector, or cancel it: pawl-fleet campaign cancel "+name, "has no device to update among: %s", c.BriefSelector())
	case c.awaitsAdvance(counts):
		return one(needIn(NeedAdvance, c.ID, wave), fmt.Sprintf("pawl-fleet campaign advance --wave %d %s", open+1, name),
			"has passed wave %d of %d, and waits to be advanced", open, len(c.Waves))
	case c.hasOnlyFailed(counts):
		return one(needIn(NeedStalled, c.ID, wave), "see why, then retry, advance or cancel it: pawl-fleet campaign show "+name,
			"cannot pass wave %d, in which every device has failed", open)
	}
	awaited, waits := c.Awaited(tallies, now)
	id := needIn(NeedUnheard, c.ID, wave)
	explained := HasNeed(others, needIn(NeedApproval, c.ID, "")) || HasNeed(others, NeedID(NeedQuiet))
	if !waits || !slices.Contains(facts.Unheard, c.ID) || explained && !HasNeed(facts.Open, id) {
		return nil
	}
	next := "bring them online, bring their reports, or retire them: pawl-fleet campaign devices " + name
	if c.Kind == KindInstall {
		next = "bring them online, bring their reports, retire them, or cancel it for them: pawl-fleet campaign devices --wave " + wave + " " + name
	}
	return one(id, next, "waits only for devices that do not check in: %d", awaited.Devices)
}

// isReplaced reports whether newer campaigns have taken over every device with which this one had not finished.
func (f *FleetState) isReplaced(c *Campaign, total Counts, replaced int) bool {
	unfinished := total.live() - total.successes()
	if unfinished > 0 || c.Kind == KindRecall {
		return unfinished > 0 && replaced >= unfinished
	}
	// It has finished with all that it has left. One that runs and has lost none was not replaced.
	givesWay := total[Dropped] > 0 || c.State != Running && total.live() > 0
	return givesWay && total[Soaking] == 0 &&
		slices.ContainsFunc(f.Campaigns[c.ID:], func(newer *Campaign) bool { return newer.mayTakeOver() })
}

func (c *Campaign) mayTakeOver() bool {
	return c.Kind == KindInstall && !c.State.Ended() && !c.isGated()
}

// markReplaced marks the device's unfinished places in campaigns that a newer one has taken over.
func (f *FleetState) markReplaced(d *Device) {
	taken := false
	for i, member := range slices.Backward(d.Members) {
		c := f.Campaign(member.Campaign)
		counts := c.mayTakeOver() && member.Progress != Dropped
		d.Members[i].Replaced = counts && !member.Progress.IsSuccess() && (taken || f.floor(d) > c.ID)
		taken = taken || counts && !member.Cancelled
	}
}

func (c *Campaign) hasExpired(now time.Time) bool {
	return !c.Spec.NotAfter.IsZero() && !now.Before(c.Spec.NotAfter)
}

func (c *Campaign) awaitsAdvance(counts Counts) bool {
	open := c.OpenWave()
	wave := c.Waves[open-1]
	return c.Spec.ManualAdvance && open < len(c.Waves) && !wave.FinishedAt.IsZero() && c.hasPassed(wave, counts)
}

func (c *Campaign) hasOnlyFailed(counts Counts) bool {
	return counts.live() > 0 && counts.Failures() == counts.live() && c.Waves[c.OpenWave()-1].Forgiven == 0
}
