package fleet

import (
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// Overview is the fleet at a glance.
type Overview struct {
	statement.Domain
	// Freeze is set while the server issues nothing.
	Freeze *Freeze `json:"freeze,omitempty"`
	// Needs are all that waits for a person, the most urgent first.
	Needs []Need `json:"needs"`
	// Devices, like every other count here, leaves out the Retired.
	Devices int `json:"devices"`
	Retired int `json:"retired,omitzero"`
	// Versions are those that devices run, the commonest first. An empty one is unknown.
	Versions   []VersionCount            `json:"versions"`
	Conditions map[rollout.Condition]int `json:"conditions"`
	// Attention counts the devices whose condition needs it.
	Attention int                      `json:"attention"`
	Queue     map[rollout.Question]int `json:"queue"`
	// States counts all campaigns.
	States map[rollout.State]int `json:"states"`
	// Campaigns are the newest that are running, paused or halted, but those with a need first.
	Campaigns []Campaign `json:"campaigns"`
}

// VersionCount is how many devices run a version.
type VersionCount struct {
	Version string `json:"version"`
	Devices int    `json:"devices"`
}
