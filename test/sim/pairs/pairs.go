// Package pairs counts which events have met in each state of an attempt. Most faults need two
// rare things at once, so a pair that never meets is a place where the simulation cannot find one.
package pairs

import "slices"

// State is that of a device's latest attempt. It is empty before the first intent.
type State string

// The states. All but two are named as the device logs them.
const (
	// Waiting is from an intent's acceptance until its dispatch.
	Waiting    State = "waiting"
	Dispatched State = "dispatched"
	Written    State = "written"
	// OnTrial is written and booted.
	OnTrial     State = "on-trial"
	Unknown     State = "unknown"
	Confirmed   State = "confirmed"
	Satisfied   State = "satisfied"
	RolledBack  State = "rolled-back"
	Unhealthy   State = "unhealthy"
	Withdrawn   State = "withdrawn"
	Failed      State = "failed"
	Interrupted State = "interrupted"
)

// States are all of them.
var States = [...]State{Waiting, Dispatched, Written, OnTrial, Unknown, Confirmed, Satisfied, RolledBack, Unhealthy, Withdrawn, Failed, Interrupted}

// IsActive reports whether the attempt has begun and not ended.
func (s State) IsActive() bool {
	return s == Dispatched || s == Written || s == OnTrial || s == Unknown
}

// These events count when they strike, which is later than their step.
const (
	FailedWrite   = "failed-write"
	FailedMessage = "failed-message"
)

// Events are those two, and the verbs of the steps that can change the course of an attempt.
var Events = [...]string{
	"cut-power", "kill", "stall", FailedWrite, FailedMessage, "fill-disk", "read-only", "rot", "lose", "old-data", "replay", "set-clock",
	"kill-rauc", "stall-rauc", "lose-status", "install-by-hand", "fail-reads", "boot-menu",
	"start", "cancel", "pause", "resume", "recall", "recall-bundle", "restore", "hand-over", "outage", "visit",
}

// Stint is the time that one attempt spends in one state.
type Stint struct {
	State State
	seen  [len(Events)]bool
}

// Enter begins the next.
func (s *Stint) Enter(state State) { *s = Stint{State: state} }

// Count has the number of stints in which each pair has met, in either order.
type Count [len(States)][len(Events)][len(Events)]int

// Meet counts an event beside those that the stint has seen.
func (c *Count) Meet(stint *Stint, event string) {
	state, this := slices.Index(States[:], stint.State), slices.Index(Events[:], event)
	if state < 0 || this < 0 || stint.seen[this] {
		return
	}
	for other, seen := range stint.seen {
		if seen {
			c[state][min(this, other)][max(this, other)]++
		}
	}
	stint.seen[this] = true
}

// Add takes in the counts of other runs.
func (c *Count) Add(other *Count) {
	for state := range States {
		for one := range Events {
			for two := range Events {
				c[state][one][two] += other[state][one][two]
			}
		}
	}
}

// Pair is two events, and how often they have met.
type Pair struct {
	One, Two string
	Met      int
}

// In lists every pair for a state, those that have met least first.
func (c *Count) In(state State) (all []Pair) {
	for one := range Events {
		for two := one + 1; two < len(Events); two++ {
			all = append(all, Pair{Events[one], Events[two], c[slices.Index(States[:], state)][one][two]})
		}
	}
	slices.SortStableFunc(all, func(a, b Pair) int { return a.Met - b.Met })
	return all
}
