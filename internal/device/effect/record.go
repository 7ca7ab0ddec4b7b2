package effect

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// MaxReceiptBytes bounds a receipt. A longer one is cut.
	MaxReceiptBytes = 4 << 10
	// MaxHistory bounds a record's events. The first and the latest are kept.
	MaxHistory = 24

	maxEventTextBytes = 256
)

// State is what the ledger knows about an effect.
type State string

// The states of a record.
const (
	// Planned means that no dispatch has done anything.
	Planned State = protocol.EffectPlanned
	// InFlight is saved before a dispatch, and outlasts a hook that dies in it.
	InFlight State = "in-flight"
	Done     State = "done"
	// Unresolved means that the effect may or may not have happened.
	Unresolved State = "unresolved"
)

// Record is the ledger's entry for one key. Its methods return a changed copy.
type Record struct {
	// Key, State and Name come first, so that the ledger can find them undecoded.
	Key         Key           `json:"key"`
	State       State         `json:"state"`
	Name        string        `json:"name"`
	Version     int           `json:"version"`
	Class       Class         `json:"class"`
	Scope       Scope         `json:"scope"`
	Fingerprint digest.SHA256 `json:"fingerprint"`
	// Dispatch numbers the latest occasion on which the effect may have
	// happened. A resolution quotes it, and so cannot apply to a later one.
	Dispatch uint64 `json:"dispatch"`
	Receipt  string `json:"receipt,omitempty"`
	// Values are those that the effect was sent with.
	Values Values `json:"values,omitempty"`
	// Attempt is the one in which the record was last touched.
	Attempt string `json:"attempt,omitempty"`
	// AskedIn is the attempt since which an unfinished effect has been wanted. It is empty once anything else has asked.
	AskedIn string `json:"asked_in,omitempty"`
	// Why says what keeps the effect from being done.
	Why *reason.Reason `json:"why,omitzero"`
	// Dismissed marks a planned effect that is no longer expected.
	Dismissed bool `json:"dismissed,omitzero"`
	// Retrying marks a planned assignment whose further tries are not saved: see ToBeRetried.
	Retrying bool `json:"retrying,omitzero"`
	// FirstSent starts the key's lifetime at the target.
	FirstSent   *clock.Instant `json:"first_sent,omitzero"`
	Doubt       *Doubt         `json:"doubt,omitzero"`
	Resolutions []Resolution   `json:"resolutions,omitempty"`
	History     []Event        `json:"history,omitempty"`
	// Place counts from 1 for the oldest record. The ledger sets it on one that it moves.
	Place int `json:"ledger_place,omitzero"`
	// AbsentForm is the Form in which the target said absent before the dispatch.
	AbsentForm string `json:"absent_form,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// Doubt describes the dispatches whose outcome is not known.
type Doubt struct {
	// Contract is what every one of them was promised.
	Contract Contract `json:"contract"`
	// Cause says how the doubt arose.
	Cause string `json:"cause,omitempty"`
	// Target received them. It is empty if they lie before the ledger began.
	Target digest.SHA256 `json:"target,omitempty"`
	Probe  *Probe        `json:"probe,omitzero"`
	// Last is when the latest was seen to have ended, and until then when it began.
	Last clock.Instant `json:"last"`
	// SendingMillis is how long after Last it may go on: zero once it has ended.
	SendingMillis int64 `json:"sending_ms,omitzero"`
	// Tag marks its processes, until they are seen to be gone.
	Tag Tag `json:"tag,omitzero"`
	// Earlier is set if the latest dispatch is not the only one in doubt.
	Earlier bool `json:"earlier,omitzero"`
	// Contradicted is set if the target said both done and absent. Neither its
	// "absent" nor its memory for keys is believed after that.
	Contradicted bool `json:"contradicted,omitzero"`
	// Bundle is the version of the bundle that an unknown past could not rule out.
	Bundle string `json:"bundle_version,omitempty"`
	// Release is that bundle's.
	Release string `json:"release,omitempty"`
	// Original is set in a compensation, if the ledger cannot know whether that effect ran.
	Original string `json:"original,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// Event is one line of a record's history.
type Event struct {
	// At is what the system clock said, true or not.
	At       time.Time `json:"at"`
	Became   State     `json:"became"`
	Dispatch uint64    `json:"dispatch,omitzero"`
	Attempt  string    `json:"attempt,omitempty"`
	Text     string    `json:"text,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// InDoubt reports whether the effect may have happened without a receipt. So
// may one in a state that only a newer Pawl knows.
func (r Record) InDoubt() bool { return r.State != Planned && r.State != Done }

// needsNewerPawl reports whether the record is in a doubt that only a newer Pawl can
// reason about. It is left as it is, for that Pawl or for an operator.
func (r Record) needsNewerPawl() bool {
	knownState := r.State == InFlight || r.State == Unresolved
	understood := knownState && r.Doubt != nil
	return r.InDoubt() && !understood
}

// Owed reports whether the effect has not happened although a plan asked for it.
func (r Record) Owed() bool { return r.State == Planned && !r.Dismissed }

// ResolveCommand is how an operator resolves the effect.
func (r Record) ResolveCommand() string {
	return fmt.Sprintf("pawl effect resolve %s --done|--not-done --reason TEXT", r.Key)
}

// Entry makes a log entry about the record.
func (r Record) Entry(decision reason.Decision, why *reason.Reason) reason.Entry {
	entry := why.Entry(decision)
	entry.Effect, entry.Name, entry.Attempt = string(r.Key), r.Name, r.Attempt
	return entry
}

// Stopped notes why nothing more is sent. An effect in doubt stays in doubt.
func (r Record) Stopped(why *reason.Reason, at Moment) Record {
	if r.State != Planned {
		return r
	}
	return r.planned(why, at)
}

func (r Record) planned(why *reason.Reason, at Moment) Record {
	r.Why, r.Doubt, r.Receipt, r.Dismissed = why, nil, "", false
	return r.setState(Planned, why.Text, at)
}

func (r Record) done(receipt, how string, at Moment) Record {
	r.Receipt = reason.Clip(receipt, MaxReceiptBytes)
	r.Why, r.Doubt, r.FirstSent, r.Dismissed, r.AskedIn = nil, nil, nil, false, ""
	return r.setState(Done, how, at)
}

func (r Record) unresolved(why *reason.Reason, at Moment) Record {
	r.Why = why
	return r.setState(Unresolved, why.Text, at)
}

// unresolvedReason words why the effect is unresolved, with the command that resolves it.
func (r Record) unresolvedReason(format string, args ...any) *reason.Reason {
	return reason.EffectUnresolved.Because("%s%s", r.unresolvedPrefix(), fmt.Sprintf(format, args...)).
		Then("find out whether it happened, then run: %s", r.ResolveCommand())
}

func (r Record) unresolvedPrefix() string { return "effect " + r.Name + " is unresolved: " }

// setState changes the state. News that repeats the last event adds none, so a
// device that keeps asking the same question writes nothing. News that only says
// more takes that event's place.
func (r Record) setState(state State, text string, at Moment) Record {
	r.State, r.Attempt, r.Retrying = state, at.Attempt, false
	event := Event{
		At: at.Now.Wall.Truncate(time.Second), Became: state, Dispatch: r.Dispatch, Attempt: at.Attempt,
		Text: reason.Clip(strings.TrimPrefix(text, r.unresolvedPrefix()), maxEventTextBytes),
	}
	if n := len(r.History); n > 0 && r.History[n-1].Became == state && r.History[n-1].Dispatch == event.Dispatch {
		if last := r.History[n-1]; last.Text == event.Text {
			return r
		} else if strings.HasPrefix(event.Text, last.Text) {
			r.History = r.History[:n-1]
		}
	}
	r.History = append(slices.Clip(r.History), event)
	if len(r.History) > MaxHistory {
		r.History = slices.Delete(r.History, MaxHistory/4, MaxHistory/4+1)
	}
	return r
}

// withDoubt returns the record with a changed copy of its doubt.
func (r Record) withDoubt(change func(*Doubt)) Record {
	var doubt Doubt
	if r.Doubt != nil {
		doubt = *r.Doubt
	}
	change(&doubt)
	r.Doubt = &doubt
	return r
}
