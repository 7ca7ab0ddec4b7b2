package campaign

import (
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Carried is what the intent that a handover dropped had spent. If the first
// intent of the new epoch asks for the same bundle, it goes on from there.
type Carried struct {
	// Attempt is the last that the dropped intent made.
	Attempt      statement.AttemptID `json:"attempt"`
	AttemptsUsed int                 `json:"spent,omitzero"`
	RetryAfter   statement.AttemptID `json:"retry_after,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// ApplyHandover moves the record to the next domain of the trust chain. The mark
// restarts, and an active attempt goes on as it was.
func (r *Record) ApplyHandover(next statement.Domain) []reason.Entry {
	var entries []reason.Entry
	// A device that lost only its identity walks the chain again, towards the
	// domain in which its mark still counts.
	if !r.Reconciling() {
		if latest := r.Latest(); latest != nil {
			r.Carried = &Carried{Attempt: latest.ID, AttemptsUsed: r.Desired.AttemptsUsed, RetryAfter: r.Desired.RetryAfter}
		}
		entries = r.dropQueued("the handover to " + next.String())
	}
	why := reason.HandedOver.Because("this device now follows %s in place of %s", next, r.Domain)
	r.Domain = next
	return append(entries, IntentID{Domain: next}.entry(reason.Accepted, why))
}

// carryOver charges next with what was spent on its bundle before the handover.
func (r *Record) carryOver(next *Desired) {
	carried, last := r.Carried, r.last()
	r.Carried = nil
	if carried == nil || r.Desired != nil || last == nil || last.ID != carried.Attempt {
		return
	}
	switch {
	case next.Action != statement.Install || next.Artifact.SHA256 != last.Bundle || last.State.Succeeded():
	case last.State.Ended():
		next.AttemptsUsed, next.RetryAfter, next.Continues = carried.AttemptsUsed, carried.RetryAfter, last.ID
	default:
		// This very intent supersedes the attempt under way, which has not failed. So
		// it gets one in its place, whatever its budget.
		next.AttemptsUsed = max(min(carried.AttemptsUsed, next.Policy.Budget())-1, 0)
	}
}

// refundStoppedAttempt gives back a failed attempt whose effects a handover has stopped.
func (r *Record) refundStoppedAttempt(a *Attempt, f Facts) {
	if r.Carried != nil && r.Carried.Attempt == a.ID && f.EffectsOwed {
		r.Carried.AttemptsUsed--
	}
}
