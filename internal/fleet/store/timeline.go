package store

import (
	"time"

	"pawl/internal/wire/reason"
)

// Event is one line of a device's timeline.
type Event struct {
	At         time.Time `json:"at"`
	DeviceTime time.Time `json:"device_time,omitzero"`
	Operator   string    `json:"operator,omitempty"`
	FromDevice bool      `json:"from_device"`
	reason.Entry
	Repeats int `json:"repeats,omitzero"`
}
