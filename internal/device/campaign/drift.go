package campaign

import (
	"slices"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// Drifted reports whether the device has stopped running what its last success
// installed, through a late fallback or a foreign install.
func (r *Record) Drifted() bool {
	for i := len(r.Attempts) - 1; i >= 0; i-- {
		switch attempt := &r.Attempts[i]; {
		case attempt.State.Succeeded():
			return attempt.isReplaced(r.Observed.Slots)
		case attempt.Booted && attempt.Target == r.Observed.Boot.Slot:
			return false // A later attempt runs, unconfirmed or unhealthy.
		}
	}
	return false
}

func (r *Record) driftReason() *reason.Reason {
	return reason.Drift.Because("drift: the device runs version %q from slot %s, which is not what it last confirmed", r.Observed.Version, r.Observed.Boot.Slot)
}

// isReplaced reports whether something other than the attempt's bundle runs.
func (a *Attempt) isReplaced(slots slot.Snapshot) bool {
	booted := slots.Booted()
	if a.Manifest != nil && isRunning(*a.Manifest, slots) {
		return false
	}
	if a.Target == "" {
		return false
	}
	return booted.Name != a.Target || a.overwritten(slots)
}

// overwritten reports whether RAUC says that the target holds something else.
func (a *Attempt) overwritten(slots slot.Snapshot) bool {
	return a.Manifest != nil && a.Target != "" && slices.ContainsFunc(slots.Slots, func(member slot.Slot) bool {
		return member.Status != "" && slots.BootsWith(member) == a.Target &&
			a.Manifest.Has(member.Class) && !slices.ContainsFunc(a.Manifest.Images, member.Holds)
	})
}

// isRunning reports whether every image of the manifest is in use in this boot. An
// image with no digest cannot be recognised, so it never is.
func isRunning(manifest slot.Manifest, slots slot.Snapshot) bool {
	for _, image := range manifest.Images {
		inUse := func(member slot.Slot) bool {
			live := member.State != slot.Inactive || slots.BootsWith(member) == ""
			return member.Holds(image) && live
		}
		if image.Digest == "" || !slices.ContainsFunc(slots.Slots, inUse) {
			return false
		}
	}
	return len(manifest.Images) > 0 && manifest.Artifacts == 0
}
