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
	// Why says in one sentence how the device stands, and always has a next step.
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
	// Answers are the last few that operators gave to its questions, newest first.
	Answers []Answer `json:"answers,omitempty"`
	// Unchanged is set in the answer to a verdict that somebody had given already, and says who.
	Unchanged string `json:"unchanged,omitempty"`
	// AssignedLabels are the operators' share of Labels.
	AssignedLabels map[string]string `json:"assigned_labels"`
	Agent          string            `json:"agent,omitempty"`
	// Hawkbit is set for a device that has, or had, a hawkBit client.
	Hawkbit *HawkbitClient `json:"hawkbit,omitempty"`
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
	// Bundle is nil for a tombstone, and for a release that only a slot still holds.
	Bundle *Bundle `json:"bundle,omitempty"`
	// SlotVersion is the version of such a release.
	SlotVersion string `json:"slot_version,omitempty"`
	// TakenOut is set once the device alone is out of the campaign.
	TakenOut bool `json:"taken_out,omitzero"`
	// OutOfReach is set for an operator with a selector, if the campaign was not made within that.
	OutOfReach bool `json:"out_of_reach,omitzero"`
	// Retryable is whether a retry would be granted.
	Retryable bool `json:"retryable,omitzero"`
	// Stops is the campaign's, for Seen.
	Stops int `json:"stops,omitzero"`
}
