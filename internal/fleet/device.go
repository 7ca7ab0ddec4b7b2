package fleet

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// Device is one line of a device list.
type Device struct {
	ID         statement.DeviceID `json:"id"`
	Labels     map[string]string  `json:"labels"`
	Condition  rollout.Condition  `json:"condition"`
	Version    string             `json:"version,omitempty"`
	Compatible string             `json:"compatible,omitempty"`
	Epoch      statement.Epoch    `json:"epoch,omitempty"`
	// Campaign is the one that it follows, or else was last given; zero if there is none.
	Campaign rollout.ID `json:"campaign,omitzero"`
	// Note is the device's hold, or else why an effect is in doubt, or else the reason for its last attempt's state.
	Note string `json:"note,omitempty"`
	// SeenAt may lag by half a minute.
	SeenAt time.Time `json:"seen_at,omitzero"`
	// Online is whether the device's next check-in is not overdue.
	Online bool              `json:"online"`
	Data   *protocol.DataUse `json:"data,omitempty" doc:"The bytes of bundles that it has downloaded or streamed, by its own count at its last report. Check-ins and the overhead of TLS and IP are not counted. Absent if it has reported none."`
}

// LabelChange edits the labels that operators gave a device.
type LabelChange struct {
	Set    map[string]string `json:"set,omitempty"`
	Remove []string          `json:"remove,omitempty"`
}

// DeviceChange is one change to many devices: those named, or all that a list's filter picks.
type DeviceChange struct {
	Devices []statement.DeviceID `json:"devices,omitempty" maxItems:"1000"`
	Among   string               `json:"among,omitempty" doc:"In place of devices: the query of a device list, such as 'selector=site%3Dlyon&not_seen_for=90d'."`
	Count   *int                 `json:"count,omitempty" minimum:"0" doc:"With among: how many devices the operator saw. The change is refused if another number match."`
	LabelChange
	Retired *bool `json:"retired,omitempty" doc:"Takes the devices out of service, or back into it."`
}

// Changed is how many devices a DeviceChange changed, and how many were so already.
type Changed struct {
	Changed   int `json:"changed"`
	Unchanged int `json:"unchanged"`
}

// RevokeRequest says what the operator saw.
type RevokeRequest struct {
	Fingerprint *string `json:"fingerprint,omitempty" doc:"Refuses unless the device has this credential, and that is not revoked yet."`
}
