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

// MissedInstall reports whether RAUC has installed more often than the ledger and the agent account
// for. version is that of the bundle whose hook asks, and attempted has the version of each attempt
// that an agent has finished.
//
// Until a hook has used the ledger, bundles need not have had one. Only the version that comes
// with a hook now is then known to have had one before.
func (l *Ledger) MissedInstall(slots []slot.Slot, version string, attempted []string) bool {
	counts, seen := CountInstalls(slots), l.header.Installs
	unused := seen == nil
	if unused && l.Len() > 0 {
		return false // The Pawl that wrote these records kept no counts.
	}
	return slices.ContainsFunc(slots, func(each slot.Slot) bool {
		unseen := each.Installs > 0 && counts[each.Class] > seen[each.Class]
		hadHook := !unused || each.Version == version
		return unseen && hadHook && !slices.Contains(attempted, each.Version)
	})
}
