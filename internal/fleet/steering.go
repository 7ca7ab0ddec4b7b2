package fleet

import (
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// Seen is what the operator saw of a campaign. An action that names it changes nothing, and
// is refused as stale, if the campaign has moved on or somebody has done the same already.
type Seen struct {
	State rollout.State `json:"state,omitempty" enum:"running,paused,halted,completed,cancelled,recalled" doc:"The campaign's state, as the operator saw it."`
	Stops *int          `json:"stops,omitempty" minimum:"0" doc:"The campaign's stops, which tell a pause or a halt from an earlier one."`
}

// Seen is the campaign as an action names it.
func (c Campaign) Seen() Seen { return Seen{State: c.State, Stops: &c.Stops} }

// ResumeRequest says what the operator saw.
type ResumeRequest struct {
	Seen
	Failures *int `json:"failures,omitempty" minimum:"0" doc:"The campaign's number of failed devices, which are forgiven. The resume is refused if it has another."`
}

// AdvanceRequest says which wave the operator means.
type AdvanceRequest struct {
	Seen
	Wave int `json:"wave,omitzero" minimum:"0" doc:"The wave to open. The advance is refused unless that is the next."`
}

// Subset names some devices of a campaign.
type Subset struct {
	Devices []statement.DeviceID `json:"devices,omitempty" minItems:"1" nullable:"false" maxItems:"1000" doc:"Default: the whole campaign."`
	Seen
	Failures *int                `json:"failures,omitempty" minimum:"0" doc:"For a retry: the campaign's number of failed devices, as the operator saw it."`
	Attempt  statement.AttemptID `json:"attempt,omitempty" doc:"For a retry of one device: its last attempt, as the operator saw it."`
}

// RecallRequest says how to recall a campaign.
type RecallRequest struct {
	Fallback  digest.SHA256 `json:"fallback,omitempty" doc:"The bundle or version for devices with no other way back. Recalling again changes it."`
	ReuseSlot *bool         `json:"reuse_slot,omitempty" doc:"Let a device boot the slot that still holds its way back, with no download, no write and no install hook. Recalling again changes it."`
	Seen
	First    bool           `json:"first,omitzero" doc:"For a bundle: refuse if it is recalled already."`
	Replaces *digest.SHA256 `json:"replaces,omitempty" doc:"For a campaign: a bundle of the fallback that the operator saw, or empty for none."`
}

// Affected is how many devices an action reached.
type Affected struct {
	Devices   int    `json:"devices"`
	Unchanged string `json:"unchanged,omitempty" doc:"Why it reached none, such as who had done the same already."`
}
