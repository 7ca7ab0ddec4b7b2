package rollout

import (
	"slices"
	"time"

	"pawl/internal/wire/digest"
)

// NeedsBundle reports whether a device's pass for a bundle still opens it: while the fleet
// offers it that bundle, and while the device may start or finish an install of it. RAUC logs
// a pass, and one that a device makes by itself has no end but this.
func (f *FleetState) NeedsBundle(d *Device, bundle digest.SHA256, now time.Time) bool {
	switch desired, active := d.desired(), d.ActiveAttempt(); {
	case desired.Generation == 0:
		return true // Its first intent may have come by hand, with no report yet.
	case active != nil && active.Bundle == bundle:
		return true
	case desired.Artifact.SHA256 == bundle && desired.AttemptsLeft > 0:
		return true
	}
	return slices.ContainsFunc(f.Answer(d, f.Goal(d, now), now).Messages, func(message Message) bool { return message.opens == bundle })
}
