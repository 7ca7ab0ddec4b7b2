package store

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// PreviewsKeptFor is how long a closed campaign can be started from its preview.
const PreviewsKeptFor = 7 * 24 * time.Hour

// UpkeepTx holds what the servers note for themselves. No device's answer depends on it, so replicas keep no copy.
type UpkeepTx interface {
	// Sweeps are in order of campaign.
	Sweeps() ([]rollout.Sweep, error)
	// SaveSweep adds or replaces that of one campaign.
	SaveSweep(rollout.Sweep) error
	EndSweep(campaign rollout.ID) error

	// SavePreview keeps the devices of a preview, and forgets those that are older than PreviewsKeptFor.
	SavePreview(id string, devices []statement.DeviceID, now time.Time) error
	Preview(id string) (devices []statement.DeviceID, found bool, err error)

	// ListenedAt is the last time that a server is known to have taken reports, or zero.
	ListenedAt() (time.Time, error)
	SaveListenedAt(time.Time) error
}
