package fleet

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// DeviceQuery picks devices, in order of id. Its filters add up.
type DeviceQuery struct {
	Search    string            `query:"search" doc:"Part of an id, in any case."`
	Selector  string            `query:"selector" doc:"As for a campaign, such as 'site=berlin, version=2.1'."`
	Condition rollout.Condition `query:"condition"`
	Attention bool              `query:"attention" doc:"Only devices whose condition needs attention."`
	Ahead     bool              `query:"ahead" doc:"Only devices that hold a statement which the database does not know."`
	Paging
}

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
	Online bool `json:"online"`
}

// LabelChange edits the labels that operators gave a device.
type LabelChange struct {
	Set    map[string]string `json:"set,omitempty"`
	Remove []string          `json:"remove,omitempty"`
}
