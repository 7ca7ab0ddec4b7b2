package oracle

import (
	"maps"
	"slices"
)

// The states of a campaign that the checkers tell apart.
const (
	stateRunning   = "running"
	statePaused    = "paused"
	stateHalted    = "halted"
	stateCompleted = "completed"
)

// Shown is a campaign as the fleet shows it.
type Shown struct {
	State string
	// Open is the last of its Waves that is open.
	Open, Waves int
	Members     []Member
}

// Member is a device in a campaign. Waves count from 1.
type Member struct {
	Device                               string
	Wave                                 int
	Underway, Succeeded, Failed, Dropped bool
	// Silent and Stranded are kinds of Failed.
	Silent, Stranded bool
}

func (m Member) hasResult() bool { return m.Succeeded || m.Failed }

func (s Shown) isActive() bool { return s.State == stateRunning || s.State == stateCompleted }

func (s Shown) member(device string) (member Member, listed bool) {
	if i := slices.IndexFunc(s.Members, func(m Member) bool { return m.Device == device }); i >= 0 {
		return s.Members[i], true
	}
	return member, false
}

func (s Shown) count(pick func(Member) bool) (members int) {
	for _, m := range s.Members {
		if pick(m) {
			members++
		}
	}
	return members
}

func (s Shown) failures(wave int) int {
	return s.count(func(m Member) bool { return m.Wave == wave && m.Failed })
}

func (s Shown) live(wave int) int {
	return s.count(func(m Member) bool { return m.Wave == wave && !m.Dropped })
}

// Shows checks a campaign after anything that may have changed it.
func (f *Fleet) Shows(name string, shown Shown) {
	c := f.named(name)
	before := c.shown
	c.shown = shown
	f.checkSilence(c, before)
	if c.isRecall {
		f.checkRecall(c)
		return
	}
	f.checkForgiven(c, before)
	f.checkWaves(c, before)
}

// deviceIDs are in order, so that a seed always meets the same violation first.
func (f *Fleet) deviceIDs() []string { return slices.Sorted(maps.Keys(f.devices)) }
