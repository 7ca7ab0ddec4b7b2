package fleet

import (
	"time"

	"pawl/internal/wire/statement"
)

// AssumptionRequest answers, on many devices, whether an effect ran before their ledgers began.
type AssumptionRequest struct {
	Effect   string               `json:"effect" doc:"The effect's name."`
	Selector string               `json:"selector,omitempty" doc:"A selector, or all. It may be left out if devices are listed."`
	Devices  []statement.DeviceID `json:"devices,omitempty" doc:"Only these devices. They need not have enrolled yet."`
	Verdict  statement.Verdict    `json:"verdict" enum:"done,not-done"`
	Reason   string               `json:"reason" doc:"How the operator knows, in one line of up to 255 bytes."`
}

// Assumption is a standing answer to the doubt whether an effect ran before a ledger began.
type Assumption struct {
	Number   int               `json:"number"`
	Effect   string            `json:"effect"`
	Verdict  statement.Verdict `json:"verdict"`
	Selector string            `json:"selector"`
	// Listed counts the ids that it is limited to.
	Listed int       `json:"listed,omitzero"`
	By     string    `json:"by"`
	Reason string    `json:"reason"`
	At     time.Time `json:"at"`
	// Suspended is set on a "not done" after a restore. It counts again when it is given again.
	Suspended bool `json:"suspended,omitzero"`
}

// Assumed is a new assumption, with its reach at that moment.
type Assumed struct {
	Assumption
	// Devices counts those that it covers, and Answered those of them that had reported the doubt.
	Devices  int `json:"devices"`
	Answered int `json:"answered"`
	// Unknown counts the listed ids that the fleet does not have, and UnknownSample has the first few.
	Unknown       int                  `json:"unknown"`
	UnknownSample []statement.DeviceID `json:"unknown_sample,omitempty"`
}

// FinishedEffect is an effect that a device can be told to do again.
type FinishedEffect struct {
	Name     string `json:"name"`
	Key      string `json:"key"`
	Dispatch int    `json:"dispatch"`
	// RedoBy is set once an operator has ordered that, and the device has yet to hear it.
	RedoBy string `json:"redo_by,omitempty"`
}

// RedoRequest has one device do a finished effect again.
type RedoRequest struct {
	Effect string `json:"effect" doc:"The effect's name, or six or more digits of its key. With the key, a repeated request can never cause a second redo."`
	Reason string `json:"reason"`
}
