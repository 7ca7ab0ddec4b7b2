package rollout

import (
	"time"

	"pawl/internal/digest"
	"pawl/internal/reason"
	"pawl/internal/statement"
)

// Bundle is a bundle that the fleet can name in an intent.
type Bundle struct {
	statement.Artifact
	Name       string `json:"name,omitempty"`
	Version    string `json:"version,omitempty"`
	Compatible string `json:"compatible,omitempty"`
	// URL is empty for a bundle that was uploaded to the server.
	URL     string    `json:"url,omitempty"`
	AddedBy string    `json:"added_by"`
	AddedAt time.Time `json:"added_at"`
}

// Freeze is why and since when a server issues nothing.
type Freeze struct {
	Since time.Time `json:"since"`
	reason.Reason
	// Device brought the proof. It is empty after a restore or a rebuild by command.
	Device statement.DeviceID `json:"device,omitempty"`
}

// Standing is how an epoch relates to the fleet's.
type Standing string

// The standings of an epoch.
const (
	Current Standing = "current"
	// Retired means that handovers lead from it to the current one.
	Retired Standing = "retired"
	// Proven means that the authority signed for it and the database had forgotten.
	Proven Standing = "proven"
	// Claimed means that only devices' word speaks for it.
	Claimed Standing = "claimed"
)

// Evidence is what a statement says that the authority signed and the database does not know.
type Evidence struct {
	Kind       statement.Kind       `json:"kind"`
	Epoch      statement.Epoch      `json:"epoch"`
	Generation statement.Generation `json:"generation,omitempty"`
	// Bundle is empty unless the statement is an intent to install.
	Bundle digest.SHA256 `json:"bundle,omitempty"`
}

// Item is one question about a device.
type Item struct {
	Question Question `json:"question"`
	// Key is an effect's key, an attempt's id, a nonce or a credential's fingerprint.
	Key string `json:"key"`
	// Name, State and Dispatch describe an effect. An owed one takes no verdict.
	Name     string `json:"name,omitempty"`
	State    string `json:"state,omitempty"`
	Dispatch int    `json:"dispatch,omitempty"`
	reason.Reason
	// AnsweredBy is set once an operator has answered and the device has yet to hear it.
	AnsweredBy string `json:"answered_by,omitempty"`
}
