package fleet

import (
	"time"

	"pawl/internal/fleet/rollout"
)

// Need is one thing that waits for a person. Devices with one cause are one need.
type Need struct {
	// ID stays the same for as long as the cause lasts.
	ID   rollout.NeedID   `json:"id"`
	Kind rollout.NeedKind `json:"kind"`
	// Subject is the name of a campaign, a bundle, an effect, a webhook or the fleet, or else the kind.
	Subject string    `json:"subject"`
	Reason  string    `json:"reason"`
	Next    string    `json:"next"`
	Since   time.Time `json:"since"`
	// Campaign is the one that it is about, if any.
	Campaign rollout.ID `json:"campaign,omitzero"`
	// Devices counts those that DeviceQuery.Need lists.
	Devices int `json:"devices,omitzero"`
	// OutOfReach is set for an operator with a selector, if that campaign was not made within it.
	OutOfReach bool `json:"out_of_reach,omitzero"`
}
