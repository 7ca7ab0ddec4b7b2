package fleet

import (
	"time"

	"pawl/internal/wire/reason"
)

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
