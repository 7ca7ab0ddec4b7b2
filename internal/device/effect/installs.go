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

// CountsUnfinished reports whether a hook has counted ahead for an install that the slots of an idle RAUC do not show.
// That would hide one which the ledger misses later.
func (l *Ledger) CountsUnfinished(slots []slot.Slot) bool {
	return l.header.Installs != nil && !maps.Equal(l.finishedInstalls(slots), l.header.Installs)
}

// UncountUnfinished takes that back.
func (l *Ledger) UncountUnfinished(slots []slot.Slot) { l.NoteInstalls(l.finishedInstalls(slots)) }

func (l *Ledger) finishedInstalls(slots []slot.Slot) InstallCounts {
	counts, finished := maps.Clone(l.header.Installs), CountInstalls(slots)
	for class := range counts {
		// A larger gap is a status that RAUC has lost, and may find again.
		if counts[class] == finished[class]+1 {
			counts[class]--
		}
	}
	return counts
}

// CauseMissedInstall is why a ledger that has missed an install is rewound.
const CauseMissedInstall = "RAUC counts an install that the ledger does not know, as when a filesystem goes back in time"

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
	// Records with no counts are those of a stage, or of a Pawl that kept none.
	isBlank := l.Len() == 0
	return l.MissedUnseenInstall(slots, agent.Unseen) || slices.ContainsFunc(l.uncounted(slots), func(each slot.Slot) bool {
		hadHook := l.header.Installs != nil || isBlank && each.Version == version
		explained := agent.HasFleet || slices.Contains(agent.Attempted, each.Version)
		return hadHook && !explained
	})
}

// MissedUnseenInstall reports whether the ledger has missed an install that the agent missed too.
func (l *Ledger) MissedUnseenInstall(slots []slot.Slot, unseen []slot.Name) bool {
	return slices.ContainsFunc(l.uncounted(slots), func(each slot.Slot) bool { return slices.Contains(unseen, each.Name) })
}

// uncounted returns the written slots of each class that RAUC has written more often than the ledger knows.
func (l *Ledger) uncounted(slots []slot.Slot) []slot.Slot {
	counts := CountInstalls(slots)
	return slices.DeleteFunc(slices.Clone(slots), func(each slot.Slot) bool {
		return each.Installs == 0 || counts[each.Class] <= l.header.Installs[each.Class]
	})
}
