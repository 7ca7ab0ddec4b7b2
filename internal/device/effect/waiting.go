package effect

import "pawl/internal/wire/reason"

// ToBeRetried is what a stage saves of r, which a try has made of stored. A stage
// that fails is tried again every few seconds, so it saves only what is news.
//
// An assignment is safe to repeat, and its target is asked before each dispatch. So
// once one has failed, its record only says that it is being retried: neither its
// further dispatches nor their failures are saved.
func (r Record) ToBeRetried(stored Record) Record {
	if r.State == Done {
		return r
	}
	sameInputs := r.Fingerprint == stored.Fingerprint
	sameFailure := r.State == stored.State && r.Dispatch == stored.Dispatch && reason.Alike(r.Why, stored.Why)
	switch {
	case r.Class == Assign && sameInputs && stored.Retrying:
		return stored
	case r.Class == Assign && r.State == Planned && r.Dispatch > 0:
		r.Retrying = true
	case sameInputs && sameFailure:
		r.Why, r.History = stored.Why, stored.History
	}
	return r
}
