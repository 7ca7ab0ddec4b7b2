package fleet

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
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

// DeviceDetail is all that the fleet knows of a device, except its timeline.
type DeviceDetail struct {
	Device
	// Goal is what the fleet wants the device to do: install, hold, stop or none.
	Goal rollout.Action `json:"goal"`
	// Why answers "why has this device not updated?" in one sentence.
	Why reason.Reason `json:"why"`
	// Desired is what the fleet wants; Status.Desired is what the device has accepted.
	Desired *Assignment `json:"desired,omitempty"`
	// Upcoming is a newer campaign whose wave is still shut for this device.
	Upcoming *Assignment `json:"upcoming,omitempty"`
	// Active is the attempt that has not ended.
	Active *protocol.Attempt `json:"active,omitempty"`
	// Status is the device's last report, with Observed and its attempts.
	Status *protocol.Status `json:"status,omitempty"`
	Queue  []QueueItem      `json:"queue"`
	// AssignedLabels are the operators' share of Labels.
	AssignedLabels map[string]string `json:"assigned_labels"`
	Agent          string            `json:"agent,omitempty"`
	// Fingerprint identifies the device's credential. It is empty before enrolment.
	Fingerprint string    `json:"fingerprint,omitempty"`
	EnrolledAt  time.Time `json:"enrolled_at,omitzero"`
}

// Assignment is one campaign as it concerns one device.
type Assignment struct {
	Campaign rollout.ID       `json:"campaign"`
	Name     string           `json:"name"`
	Kind     rollout.Kind     `json:"kind"`
	State    rollout.State    `json:"state"`
	Wave     int              `json:"wave"`
	Progress rollout.Progress `json:"progress"`
	// Generation is that of the stepping stone, bundle or tombstone that is due.
	Generation statement.Generation `json:"generation"`
	// Bundle is nil for a tombstone.
	Bundle *Bundle `json:"bundle,omitempty"`
}

// Event is one line of a device's timeline.
type Event struct {
	// At is by the server's clock. DeviceTime is by the device's, which may be wrong.
	At         time.Time `json:"at"`
	DeviceTime time.Time `json:"device_time,omitzero"`
	// Operator is set on what an operator did; FromDevice on the device's own log.
	Operator   string `json:"operator,omitempty"`
	FromDevice bool   `json:"from_device"`
	reason.Entry
	Repeats int `json:"repeats,omitzero"`
}

// LabelChange edits the labels that operators gave a device.
type LabelChange struct {
	Set    map[string]string `json:"set,omitempty"`
	Remove []string          `json:"remove,omitempty"`
}

// Imported is the result of importing a device list.
type Imported struct {
	Added     int `json:"added"`
	Updated   int `json:"updated"`
	Unchanged int `json:"unchanged"`
	// Labels are the label keys that the header named.
	Labels []string `json:"labels"`
}

// Statements are what a device would be told now, for another carrier such as a USB stick.
type Statements struct {
	Deliveries []protocol.Delivery `json:"deliveries"`
}

// StatementFile names a delivery on a USB stick. The name comes from the
// content, so the exports of several devices can share a directory.
func StatementFile(delivery protocol.Delivery) string {
	return "pawl-" + digest.Of([]byte(delivery.Statement)).Short() + ".jws"
}
