package reason

// Decision is what Pawl did about an event.
type Decision string

// Decisions on a statement. Deferred also marks work that has to wait.
const (
	Accepted   Decision = "accepted"
	Duplicate  Decision = "duplicate"
	Superseded Decision = "superseded"
	Conflict   Decision = "conflict"
	Rejected   Decision = "rejected"
	Deferred   Decision = "deferred"
)

// Noted marks a fact that Pawl observed or an act that it took. An attempt or
// an effect that changes state is logged under the name of its new state.
const Noted Decision = "noted"

// Entry is one decision with its reason and whatever it was about.
type Entry struct {
	Decision Decision `json:"decision"`
	Reason

	Epoch      string `json:"epoch,omitempty"`
	Generation uint64 `json:"generation,omitzero"`
	Attempt    string `json:"attempt,omitempty"`
	// Effect is an effect's key.
	Effect string `json:"effect,omitempty"`
	// Name is that of the effect. One that keeps no record has a name and no key.
	Name string `json:"name,omitempty"`
	// During is set for an effect that belongs to no attempt.
	During During `json:"during,omitempty"`
	// Output is the end of what a command that failed has printed, as the function Output leaves it.
	Output string `json:"output,omitempty"`
	// Unauthenticated marks an entry that anyone could have caused. These share
	// a small quota of the log, so that they cannot push out its history.
	Unauthenticated bool `json:"unauthenticated,omitzero"`
}

// During tells the hooks of an install by hand from the stages of the system that runs.
type During string

// The values of During.
const (
	DuringInstall During = "install"
	DuringStage   During = "stage"
)

// Entry makes a log entry of the reason.
func (r *Reason) Entry(decision Decision) Entry {
	return Entry{Decision: decision, Reason: *r}
}
