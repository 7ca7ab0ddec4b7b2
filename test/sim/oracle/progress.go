package oracle

import "slices"

// The checkers of progress, once the faults have stopped.
const (
	// Stuck is a device that is not current, although the operator has done all that was asked.
	Stuck Checker = "stuck"
	// Unlisted is one that does not reach its goal, while nothing tells an operator of it.
	Unlisted    Checker = "unlisted"
	UnrunEffect Checker = "unrun-effect"
)

// maxIdleVisits outlasts a soak, a back-off and a question that comes only when the effect's turn does.
const maxIdleVisits = 4

// maxUnlistedVisits outlasts the waves of a campaign, each with an install that falls back.
const maxUnlistedVisits = 12

type progress struct {
	// idleVisits counts those that have found the device at rest in this boot, with an effect missing.
	idleVisits int
	// unlistedVisits counts those in a row that have found it neither at its goal nor in need.
	unlistedVisits int
}

// RestsWith checks a device that runs the wanted release and shows nothing left to do. It reports whether the deeds are done.
func (d *Device) RestsWith(wanted []Deed) bool {
	missing := slices.IndexFunc(wanted, func(deed Deed) bool { return !d.done[deed] })
	if missing >= 0 {
		d.idleVisits++
		d.Require(d.idleVisits <= maxIdleVisits, UnrunEffect, "the device is at rest on the wanted release, and %s has not happened", wanted[missing])
	}
	return missing < 0
}

// Visited checks that a device does not wait for long without an operator's being told. why is what its page says.
func (d *Device) Visited(arrived, listed bool, why string) {
	if d.unlistedVisits++; arrived || listed {
		d.unlistedVisits = 0
	}
	d.Require(d.unlistedVisits <= maxUnlistedVisits, Unlisted, "the device does not reach its goal, and no list of the fleet's names it: %s", why)
}
