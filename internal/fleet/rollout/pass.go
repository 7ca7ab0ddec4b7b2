package rollout

import (
	"slices"

	"pawl/internal/wire/digest"
)

// NeedsBundle reports whether a device's pass for a bundle still opens it: while the fleet
// offers it that bundle, and while the device may start or finish an install of it. RAUC logs
// a pass, and one that a device makes by itself has no end but this.
func (f *FleetState) NeedsBundle(p Position, bundle digest.SHA256) bool {
	switch {
	case p.desired.Generation == 0:
		return true // Its first intent may have come by hand, with no report yet.
	case p.activeBundle == bundle:
		return true
	case p.desired.Artifact.SHA256 == bundle && p.desired.AttemptsLeft > 0:
		return true
	}
	return slices.ContainsFunc(f.Messages(p), func(message Message) bool { return message.opens == bundle })
}
