package fleet

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// QueueQuery picks items of the queue, in order of device.
type QueueQuery struct {
	Question rollout.Question `query:"question"`
	Paging
}

// QueueItem is one question that waits for an operator.
type QueueItem struct {
	Device statement.DeviceID `json:"device"`
	OpenQuestion
	Since time.Time `json:"since"`
}

// OpenQuestion is what is asked about a device.
type OpenQuestion struct {
	Question rollout.Question `json:"question"`
	// Key is an effect's key, an attempt's id, a nonce or a credential's fingerprint.
	Key string `json:"key"`
	// Name, State and Dispatch describe an effect.
	Name     string `json:"name,omitempty"`
	State    string `json:"state,omitempty"`
	Dispatch int    `json:"dispatch,omitzero"`
	reason.Reason
	// AnsweredBy is set once an operator has answered and the device has yet to hear it.
	AnsweredBy string `json:"answered_by,omitempty"`
}

// Owed reports whether it is about an effect that was never dispatched, and so takes no verdict.
func (q OpenQuestion) Owed() bool { return q.State == protocol.EffectPlanned }

// Ruling is the request that gives a verdict on an effect or an attempt in the queue.
type Ruling struct {
	Question rollout.Question  `json:"question" enum:"effect,attempt"`
	Key      string            `json:"key" doc:"The queue item's key."`
	Dispatch *int              `json:"dispatch,omitempty" doc:"The dispatch of the effect that the operator saw. The verdict is refused if a later one has been made."`
	Verdict  statement.Verdict `json:"verdict" enum:"done,not-done"`
	Reason   string            `json:"reason" doc:"How the operator knows."`
}

// ReconcileRequest lets a device that lost state go on.
type ReconcileRequest struct {
	Releases    []string `json:"releases,omitempty" doc:"For a ledger that is lost or went back: more releases in doubt. Every bundle is that is not newer than all that the device has had."`
	Transitions []string `json:"transitions,omitempty" doc:"For such a ledger: more transitions in doubt. Those of the device's campaigns always are."`
	NeverRan    bool     `json:"never_ran,omitzero" doc:"For such a ledger: it has missed no effect, as after a board swap."`
	Only        bool     `json:"only,omitzero" doc:"For such a ledger: no release or transition has run but those named, and those that the fleet knows of."`
	Keys        []string `json:"keys,omitempty" maxItems:"3" doc:"The keys of the queue items that the operator saw. It is refused if the device has another loss, or none."`
}

// ReleaseRequest says what the operator saw.
type ReleaseRequest struct {
	Reason string `json:"reason,omitempty" doc:"The queue item's reason. The release is refused if the device would now do something else."`
}

// AllRequest says what the operator saw, who answers all questions of one kind.
type AllRequest struct {
	Questions *int `json:"questions,omitempty" minimum:"0" doc:"How many of that kind the queue had. It is refused if there is another number."`
}

// Answer is an operator's answer to a question about a device.
type Answer struct {
	Question rollout.Question `json:"question"`
	Key      string           `json:"key"`
	Name     string           `json:"name,omitempty"`
	Dispatch int              `json:"dispatch,omitzero"`
	Deed     rollout.Deed     `json:"answer"`
	By       string           `json:"by"`
	At       time.Time        `json:"at"`
	// Text says who answered what.
	Text string `json:"text"`
}

// Claim names a credential that asks to stand for a known device.
type Claim struct {
	Fingerprint string `json:"fingerprint" doc:"The queue item's key. The device shows it in pawl status."`
}
