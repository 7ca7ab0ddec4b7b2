package campaign

import (
	"slices"

	"pawl/internal/wire/statement"
)

// HasAbandoned reports whether the attempts from first to last, and any between, have all come to nothing.
// That is not known of one that the record does not have, such as an install by hand.
// transition is empty unless the work that they asked for is for that transition only.
func (r *Record) HasAbandoned(first, last statement.AttemptID, transition string) (abandoned, known bool) {
	index := func(id statement.AttemptID) int {
		return slices.IndexFunc(r.Attempts, func(a Attempt) bool { return a.ID == id })
	}
	from, to := index(first), index(last)
	if r.Reconciling() || from < 0 || from > to {
		return false, false
	}
	// A success from before the work was asked for does not lack it.
	matters := func(a Attempt) bool { return r.stillMatters(a, r.Attempts[from:], transition) }
	return !slices.ContainsFunc(r.Attempts[from:to+1], matters), true
}

// stillMatters reports whether the attempt's bundle is wanted or may be running, or is under way or confirmed in one of since.
func (r *Record) stillMatters(a Attempt, since []Attempt, transition string) bool {
	anyTransition := transition == "" || transition != a.Transition // A plan may name its own.
	same := func(other *Attempt) bool {
		return other != nil && other.Bundle == a.Bundle && (anyTransition || other.Transition == transition)
	}
	wanted := r.Desired != nil && same(&Attempt{Bundle: r.Desired.Artifact.SHA256, Transition: r.Desired.Transition})
	return wanted || same(r.BootedAttempt()) || same(r.writerOf(r.Observed.Boot.Slot)) ||
		slices.ContainsFunc(since, func(other Attempt) bool { return same(&other) && (!other.State.Ended() || other.State.Succeeded()) })
}
