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

// LogPage is a page of the events that came from a device's own log, newest first.
type LogPage struct {
	Items []Event `json:"items"`
	// Next is the After of the following page, and empty on the last.
	Next string `json:"next,omitempty"`
	// Note says why the log may lack output, if the device's agent sends none.
	Note string `json:"note,omitempty"`
}
