package fleet

import (
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// HistoryQuery picks rows of the history, newest first. A time is a date or RFC 3339, in UTC unless it says otherwise, or how long ago, such as 30d.
type HistoryQuery struct {
	Selector string             `query:"selector" doc:"The devices that meet this now, retired ones too."`
	Device   statement.DeviceID `query:"device"`
	Campaign string             `query:"campaign" doc:"A campaign's name or id."`
	Since    string             `query:"since" doc:"A date, a time, or how long ago, such as 30d."`
	Until    string             `query:"until" doc:"Like since. A date takes in its whole day."`
	Paging
}

// Install is one row of the history: an attempt, or an install by hand.
type Install struct {
	Device statement.DeviceID `json:"device"`
	// Labels are the device's when the fleet first heard of the install.
	Labels map[string]string `json:"labels"`
	// Attempt is empty for an install by hand, of which the fleet knows neither digest nor signer.
	Attempt     statement.AttemptID `json:"attempt"`
	ByHand      bool                `json:"by_hand"`
	FromVersion string              `json:"from_version"`
	ToVersion   string              `json:"to_version"`
	SHA256      digest.SHA256       `json:"sha256"`
	Signer      string              `json:"signer"`
	// SignerVerified is set if the signature had held against the server's keyring.
	SignerVerified bool `json:"signer_verified,omitzero"`
	// Campaign is empty if the fleet gave no intent for it, or a restore has lost that.
	Campaign   string `json:"campaign"`
	StartedBy  string `json:"started_by"`
	ApprovedBy string `json:"approved_by"`
	// ReleasedBy is the second person, if the fleet asked for one.
	ReleasedBy string `json:"released_by,omitempty"`
	// At is when the server heard of the result, and FirstAt of the install. DeviceTime is the result's, by a clock that may be wrong.
	At         time.Time             `json:"at"`
	FirstAt    time.Time             `json:"first_at"`
	DeviceTime time.Time             `json:"device_time,omitzero"`
	Result     protocol.AttemptState `json:"result"`
	Code       reason.Code           `json:"code,omitempty"`
	Reason     string                `json:"reason"`
	Effects    []EffectResult        `json:"effects"`
	// ReusedSlot means that the slot held the release already: nothing was written, and no install hook ran.
	ReusedSlot bool `json:"reused_slot,omitzero"`
	// Rebuilt marks a row that an upgrade pieced together. Its labels are of that day.
	Rebuilt bool `json:"rebuilt,omitzero"`
}

// EffectResult is the last that was heard of one effect of an install.
type EffectResult struct {
	Key   string `json:"key"`
	Name  string `json:"name"`
	State string `json:"state"`
}

// PeriodQuery asks what devices ran, in order of id.
type PeriodQuery struct {
	On       string             `query:"on" required:"true" doc:"A date, for its whole day in UTC, or a time."`
	Selector string             `query:"selector" doc:"The devices that meet this now, retired ones too."`
	Device   statement.DeviceID `query:"device"`
	Paging
}

// Period is a time in which a device ran one system.
type Period struct {
	Device  statement.DeviceID `json:"device"`
	Version string             `json:"version"`
	// SHA256 is empty for a system from the factory, or one installed by hand.
	SHA256 digest.SHA256 `json:"sha256"`
	// FirstHeard and LastHeard are the first and the last contact in which it ran that.
	FirstHeard time.Time `json:"first_heard"`
	LastHeard  time.Time `json:"last_heard"`
	// Certain is false if the time asked about lies after LastHeard: the device may have changed unheard.
	Certain bool `json:"certain"`
}
