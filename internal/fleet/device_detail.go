package fleet

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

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
