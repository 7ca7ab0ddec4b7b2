package rollout

import (
	"slices"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// This file is about recalls that let a device boot the slot which still holds its way back. The
// device decides whether one does. A release with no bundle goes by the digest of statement.SlotOnly.

// canReuseSlot reports whether the device has slots, and an agent that understands the terms.
func (d *Device) canReuseSlot() bool {
	return d.Report != nil && hasObserved(d.Report.Status) && slices.Contains(d.Report.Fields, statement.FieldReuseSlot)
}

// withReuse adds a recall's terms on reuse to a way back. A release with no bundle has no others.
func (f *FleetState) withReuse(target Target, bundle Bundle, d *Device, recall *Campaign) Target {
	if slotOnly := bundle.isSlotOnly(); !slotOnly && (!recall.Recall.ReuseSlot || !d.canReuseSlot()) {
		return target
	}
	target.ReuseSlot = true
	// A slot that is known only by this version could hold a recalled bundle that has it too.
	if versions := statable([]string{bundle.Version}); bundle.isSlotOnly() || len(versions) > 0 && !f.forbidsVersion(d, bundle.Version) {
		target.SlotVersion = bundle.Version
	}
	return target
}

func slotOnly(version string) Bundle {
	return Bundle{Artifact: statement.SlotOnly(version), Version: version}
}

func (b Bundle) isSlotOnly() bool { return b.SHA256 != "" && !b.HasFile() }

// slotVersion is empty unless the release has no bundle.
func (b Bundle) slotVersion() string {
	if !b.isSlotOnly() {
		return ""
	}
	return b.Version
}

func (r Run) isSlotOnly() bool {
	return r.Bundle != "" && r.Bundle == statement.SlotOnly(r.Version).SHA256
}

// realBundle is empty for a release that came with none.
func (r Run) realBundle() digest.SHA256 {
	if r.isSlotOnly() {
		return ""
	}
	return r.Bundle
}

// bundleOrSlot returns the bundle with this digest, or the release with no bundle that it stands for. It may be zero.
func (f *FleetState) bundleOrSlot(d *Device, sum digest.SHA256) Bundle {
	if bundle, known := f.Bundles[sum]; known || sum == "" {
		return bundle
	}
	if run := d.lastRun(d.Running, func(run Run) bool { return slotOnly(run.Version).SHA256 == sum }); slotOnly(run.Version).SHA256 == sum {
		return slotOnly(run.Version)
	}
	return Bundle{}
}

// wayTo is bundleOf, or else the slot, if the recall allows that and the run is the one which the other slot may hold.
func (f *FleetState) wayTo(run Run, d *Device, recall *Campaign) Bundle {
	bundle := f.bundleOf(run, d)
	if isAtHand := bundle.SHA256 != "" && !bundle.IsDeleted(); isAtHand || !recall.Recall.ReuseSlot || !d.canReuseSlot() || len(statable([]string{run.Version})) == 0 {
		return bundle
	}
	previous, slot := d.lastRun(Run{}, func(run Run) bool { return run.Version != d.Running.Version }), slotOnly(run.Version)
	refused := d.newestAssignment(func(a *Assignment) bool { return a.Cause == recall.ID && a.Bundle == slot.SHA256 && a.foundNoSlot() })
	if run != previous || refused != nil {
		return bundle
	}
	return slot
}

// foundNoSlot reports whether the device has had no slot for an intent with no bundle. That says nothing against the release.
func (a *Assignment) foundNoSlot() bool {
	return a.Outcome == Failed && a.Attempt == "" && !a.Intent().Artifact.HasFile()
}

func (f *FleetState) forbidsVersion(d *Device, version string) bool {
	return f.forbidding(d, nil, slotOnly(version).SHA256) != nil
}

// namesVersionOf reports whether a digest stands for a slot with the version of a bundle that the recall names.
func (f *FleetState) namesVersionOf(recall *Recall, d *Device, sum digest.SHA256) bool {
	if recall == nil || sum == "" || f.Bundles[sum].HasFile() {
		return false
	}
	return slices.ContainsFunc(recall.Bundles, func(named statement.Artifact) bool {
		bundle := f.Bundles[named.SHA256]
		return recall.names(named.SHA256) && bundle.fits(d.Compatible()) && slotOnly(bundle.Version).SHA256 == sum
	})
}

// hasOtherReuseTerms reports whether an intent that is not under way must be given anew: the
// recall has changed, or an agent runs that reads the terms otherwise.
func (f *FleetState) hasOtherReuseTerms(d *Device, a *Assignment, goal Goal) bool {
	if f.Campaign(a.Cause).Kind != KindRecall || goal.Settled || d.attempting(a.Cause) != nil {
		return false
	}
	given := a.Intent().Policy
	return given.ReuseSlot != goal.ReuseSlot || given.SlotVersion != goal.SlotVersion
}

// titleIn names a bundle that a recall forbids, or the version for which a slot stands.
func (f *FleetState) titleIn(recall *Recall, sum digest.SHA256) string {
	for _, named := range recall.Bundles {
		if version := f.Bundles[named.SHA256].Version; slotOnly(version).SHA256 == sum {
			return version
		}
	}
	return f.Bundles[sum].Title()
}

// logsReuse reads from a device's log what the first release's agent, in the reused slot, does not report.
func logsReuse(attempt protocol.Attempt, entries []protocol.LogEntry) bool {
	return slices.ContainsFunc(entries, func(entry protocol.LogEntry) bool {
		return entry.Code == reason.SlotReused && entry.Attempt == string(attempt.ID)
	})
}
