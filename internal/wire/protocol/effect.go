package protocol

import (
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// EffectKey names one logical effect on one device. Every retry has the same key.
type EffectKey string

// Valid reports whether k is spelled as a key must be.
func (k EffectKey) Valid() bool { return digest.SHA256(k).Valid() }

// Short is a prefix long enough for a person to tell keys apart.
func (k EffectKey) Short() string { return digest.SHA256(k).Short() }

// EffectPlanned is the state of an effect that was never dispatched.
const EffectPlanned = "planned"

// Effect is an effect that needs attention, with what a resolution must name.
type Effect struct {
	Key      string `json:"key"`
	Name     string `json:"name"`
	State    string `json:"state"`
	Dispatch int    `json:"dispatch"`
	reason.Reason
}

// MaxFinished bounds the finished effects of one check-in.
const MaxFinished = 64

// LedgerDetail is what an assumption or a redo must name. An agent that sends it takes both.
type LedgerDetail struct {
	// Past is nil if the ledger knows all of its past.
	Past *Past `json:"past,omitzero"`
	// Finished has the newest record of each effect that runs at most once, if it is done.
	Finished []FinishedEffect `json:"finished,omitempty"`
}

// Past is a ledger's unknown past, with what the device assumes about it.
type Past struct {
	// Revision and Assumed are those of the last assumptions statement, and the digest of its list.
	Revision int    `json:"revision,omitzero"`
	Assumed  string `json:"assumed,omitempty"`
	// Doubts are the keys of the effects that are in doubt because of this past alone.
	Doubts []string `json:"doubts,omitempty"`
}

// FinishedEffect is an effect that is done.
type FinishedEffect struct {
	Key      string `json:"key"`
	Name     string `json:"name"`
	Dispatch int    `json:"dispatch"`
}
