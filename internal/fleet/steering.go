package fleet

import (
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// ResumeRequest says what the operator saw.
type ResumeRequest struct {
	Failures *int `json:"failures,omitempty" minimum:"0" doc:"The campaign's number of failed devices, which are forgiven. The resume is refused if it has another."`
}

// AdvanceRequest says which wave the operator means.
type AdvanceRequest struct {
	Wave int `json:"wave,omitzero" minimum:"0" doc:"The wave to open. The advance is refused unless that is the next."`
}

// Subset names some devices of a campaign.
type Subset struct {
	Devices []statement.DeviceID `json:"devices,omitempty" minItems:"1" nullable:"false" maxItems:"1000" doc:"Default: the whole campaign."`
}

// RecallRequest says how to recall a campaign.
type RecallRequest struct {
	Fallback digest.SHA256 `json:"fallback,omitempty" doc:"The bundle or version for devices with no other way back. Recalling again changes it."`
}

// Affected is how many devices an action reached.
type Affected struct {
	Devices int `json:"devices"`
}
