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
