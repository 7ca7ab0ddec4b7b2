package oracle

import "slices"

// StaleAction is the checker of what an operator's action applies to.
const StaleAction Checker = "stale-action"

// maxWaves is more than any campaign of the simulation has.
const maxWaves = 8

type steering struct {
	// advancedTo is the last wave that an operator has opened.
	advancedTo int
	waves      [maxWaves]forgiveness
}

// forgiveness counts a wave's failures.
type forgiveness struct{ forgiven, beforePause, duringPause int }

// Resumed checks a resume that the fleet has carried out. named is the operator's number of failures, or nil.
func (f *Fleet) Resumed(name string, named *int) {
	c := f.named(name)
	if failures := c.shown.count(func(m Member) bool { return m.Failed }); named != nil {
		f.Require(*named == failures && !c.shown.isActive(), StaleAction, "%s is %s with %d failures, and took a resume for %d", name, c.shown.State, failures, *named)
	}
	for number := range c.waves {
		switch wave, failures := &c.waves[number], c.shown.failures(number); {
		case named != nil:
			*wave = forgiveness{forgiven: failures}
		case c.shown.State == statePaused:
			wave.duringPause += max(failures-wave.beforePause, 0)
		case c.shown.State == stateHalted:
			wave.forgiven = failures - wave.duringPause
		}
	}
	c.paused, c.pausedByRestore = false, false
	f.endPasses(c)
}

// Advanced checks an advance that the fleet has carried out. named is the operator's wave, or zero.
func (f *Fleet) Advanced(name string, named int) {
	c := f.named(name)
	open := c.shown.Open
	results := c.shown.count(func(m Member) bool { return m.Wave == open && m.hasResult() })
	f.Require(named == 0 || named == open+1, StaleAction, "an advance to wave %d of %s has opened wave %d", named, name, open+1)
	f.Require(named != 0 || c.advancedTo != open || results > 0, StaleAction, "an advance has passed wave %d of %s, which another opened and which has no result", open, name)
	c.advancedTo = open + 1
}

// StartedAsPreviewed checks a start that names a preview with so many downgrades.
func (f *Fleet) StartedAsPreviewed(name string, downgrades int) {
	c := f.named(name)
	takenDown := c.shown.count(func(m Member) bool { return !m.Dropped && isLower(c.version(), f.devices[m.Device].Version) })
	f.Require(takenDown <= downgrades || len(c.From) > 0, StaleAction, "%s takes %d devices down, and its preview counted %d", name, takenDown, downgrades)
	for _, m := range c.shown.Members {
		f.Require(!c.Closed || slices.Contains(c.Previewed, m.Device), StaleAction, "%s is closed, and has %s, which its preview had not", name, m.Device)
	}
}

// checkForgiven checks that a campaign goes on only with the failures that it tolerates, or that an operator has seen.
func (f *Fleet) checkForgiven(c *campaign, before Shown) {
	for number := range c.waves {
		wave, failures := &c.waves[number], c.shown.failures(number)
		if c.shown.State == statePaused && before.State != statePaused {
			wave.beforePause = max(failures, before.failures(number))
		}
		wave.duringPause = max(min(wave.duringPause, failures-wave.forgiven), 0)
		tolerated := (failures-wave.forgiven)*100 <= c.TolerancePercent*c.shown.live(number)
		f.Require(tolerated || !c.shown.isActive(), StaleAction, "%s is %s with %d failures in wave %d, and operators have seen %d", c.Name, c.shown.State, failures, number, wave.forgiven)
	}
}
