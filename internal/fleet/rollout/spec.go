package rollout

import (
	"time"

	"pawl/internal/digest"
)

// Spec is what an operator asks of a campaign. Zero values take the defaults.
type Spec struct {
	Name     string        `json:"name" doc:"Unique. Creating a campaign again with the same name and settings returns the first."`
	Bundle   digest.SHA256 `json:"bundle" doc:"The SHA-256 of a bundle that the fleet knows."`
	Selector string        `json:"selector" doc:"Which devices, such as 'site=berlin|paris, ring!=canary', or 'all'."`
	Closed   bool          `json:"closed,omitempty" doc:"Keeps out devices that come to match the selector later."`

	Waves             []int `json:"waves,omitempty" doc:"The percentage of devices reached after each wave, rising to 100. Default: 5, 25, 100."`
	MaxFailurePercent int   `json:"max_failure_percent,omitempty" doc:"The campaign halts when more than this share of a wave fails. Default: 0."`
	QuorumPercent     int   `json:"quorum_percent,omitempty" doc:"The share of a wave that must have a result before the next opens. Default: 100."`
	SoakSeconds       int   `json:"soak_seconds,omitempty" doc:"How long a finished wave is watched before the next opens."`
	SilenceSeconds    int   `json:"silence_seconds,omitempty" doc:"How long a device may be silent after its reboot before it counts as failed. Default: 1800."`

	Attempts     int       `json:"attempts,omitempty" doc:"How many attempts a device makes by itself. Default: 3."`
	Approval     bool      `json:"approval,omitempty" doc:"Devices wait for an approval, given here or on the device."`
	NotBefore    time.Time `json:"not_before,omitzero"`
	NotAfter     time.Time `json:"not_after,omitzero"`
	Transition   string    `json:"transition,omitempty" doc:"Names the change for effects that run once per transition."`
	FromVersions []string  `json:"from_versions,omitempty" doc:"The versions from which the bundle may be installed."`
	Via          []Stone   `json:"via,omitempty" doc:"Stepping stones, oldest first, for devices that run none of from_versions."`
}

// Stone is a release that devices of some versions must take first.
type Stone struct {
	Bundle       digest.SHA256 `json:"bundle"`
	FromVersions []string      `json:"from_versions"`
}
