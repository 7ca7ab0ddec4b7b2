package effect

import (
	"maps"
	"slices"

	"pawl/internal/wire/slot"
)

// InstallCounts says how often RAUC has written the slots of each class. RAUC keeps these
// counts itself, so they go on where a ledger goes back in time.
type InstallCounts map[slot.Class]uint32

// CountInstalls adds up the slots' counts.
func CountInstalls(slots []slot.Slot) InstallCounts {
	counts := InstallCounts{}
	for _, each := range slots {
		counts[each.Class] += each.Installs
	}
	return counts
}

// With returns the counts as they will be once RAUC has written these images.
func (c InstallCounts) With(images []slot.Image) InstallCounts {
	counts := maps.Clone(c)
	for _, image := range images {
		counts[image.Class]++
	}
	return counts
}

// NoteInstalls records how far RAUC's counts come by the install under way, unless counts is nil.
// Empty counts end the count.
func (l *Ledger) NoteInstalls(counts InstallCounts) {
	if header := l.header; counts != nil {
		if header.Installs = counts; len(counts) == 0 {
			header.Installs = nil
		}
		l.setHeader(header)
	}
}

// Witness is what an agent knows of the installs.
type Witness struct {
	// Attempted has the version of each attempt that it has finished.
	Attempted []string
	// Unseen are the slots that it has found written after a reboot.
	Unseen []slot.Name
	// HasFleet leaves the others to a fleet, which can tell a ledger that went back from a bundle with no hook.
	HasFleet bool
}

// MissedInstall reports whether RAUC has installed more often than the ledger and the agent account
// for. version is that of the bundle whose hook asks.
//
// Until a hook has used the ledger, bundles need not have had one. Only the version that comes with a hook
// now is then known to have had one before, and only an install that the agent missed too is suspect.
func (l *Ledger) MissedInstall(slots []slot.Slot, version string, agent Witness) bool {
	counts, seen := CountInstalls(slots), l.header.Installs
	// Records with no counts are those of a stage, or of a Pawl that kept none.
	isBlank := l.Len() == 0
	return slices.ContainsFunc(slots, func(each slot.Slot) bool {
		uncounted := each.Installs > 0 && counts[each.Class] > seen[each.Class]
		hadHook := seen != nil || isBlank && each.Version == version
		explained := agent.HasFleet || slices.Contains(agent.Attempted, each.Version)
		return uncounted && (hadHook && !explained || slices.Contains(agent.Unseen, each.Name))
	})
}
