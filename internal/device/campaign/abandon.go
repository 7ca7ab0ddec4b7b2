package campaign

import (
	"slices"

	"pawl/internal/wire/statement"
)

// HasAbandoned reports whether the attempts from first to last, and any between, have all come to nothing for good.
// It is false for one that the record does not have, such as an install by hand.
func (r *Record) HasAbandoned(first, last statement.AttemptID) bool {
	index := func(id statement.AttemptID) int {
		return slices.IndexFunc(r.Attempts, func(a Attempt) bool { return a.ID == id })
	}
	from, to := index(first), index(last)
	return !r.Reconciling() && 0 <= from && from <= to && !slices.ContainsFunc(r.Attempts[from:to+1], r.stillMatters)
}

// stillMatters reports whether the attempt's bundle is wanted, runs, may yet run, or has been confirmed.
func (r *Record) stillMatters(a Attempt) bool {
	booted := r.BootedAttempt()
	return r.Desired != nil && r.Desired.Artifact.SHA256 == a.Bundle || booted != nil && booted.Bundle == a.Bundle ||
		slices.ContainsFunc(r.Attempts, func(other Attempt) bool {
			return other.Bundle == a.Bundle && (!other.State.Ended() || other.State.Succeeded())
		})
}
