package rollout

import (
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// maxForgottenVersions bounds what a device with unordered versions adds to its record.
const maxForgottenVersions = 32

// LedgerPast is what an operator says has run on a device whose ledger is lost or went back.
type LedgerPast struct {
	Releases, Transitions []string
	// NeverRan means that the ledger has missed nothing, and Only nothing but what is named.
	NeverRan, Only bool
}

// ledgerWith adds to an operator's word all that the fleet shows of the device's past.
func (f *FleetState) ledgerWith(d *Device, past LedgerPast) statement.Ledger {
	if past.NeverRan {
		return statement.Ledger{Past: statement.PastNone}
	}
	transitions := slices.Clone(past.Transitions)
	versions := slices.Concat(versionsOf(d.Status()), d.ForgottenVersions, []string{d.PreviousVersion})
	for _, a := range d.Assignments {
		transitions = append(transitions, a.Intent().Transition)
		if a.Outcome != "" {
			versions = append(versions, f.Bundles[a.Bundle].Version)
		}
	}
	for _, member := range d.Members {
		if c := f.Campaign(member.Campaign); c.Kind == KindInstall && member.Progress.HasResult() {
			transitions, versions = append(transitions, c.Spec.Transition), append(versions, f.versionOf(c.Final().Bundles))
		}
	}
	for _, run := range d.Ran {
		transitions, versions = append(transitions, run.Transition), append(versions, run.Version)
	}
	return statement.Ledger{
		Past: statement.PastLost, Releases: past.Releases, Transitions: statable(transitions), Versions: statable(versions), Only: past.Only,
	}
}

// firstLedger is the ledger of a device that has just enrolled. It is not known until the device has
// said what RAUC has installed, unless its token says that this does not matter.
func (f *FleetState) firstLedger(d *Device) (ledger statement.Ledger, known bool) {
	observed := d.Status().Observed
	known = d.FirstPast == statement.FirstPastNone || hasObserved(d.Status())
	return f.ledgerWith(d, LedgerPast{NeverRan: d.FirstPast.On(observed.Slots) == statement.PastNone}), known
}

// noteVersions keeps the versions that the device showed before and shows no more, unless one that
// it still shows is newer. A device that loses its records loses these with them.
func (f *FleetState) noteVersions(d *Device, before protocol.Status) {
	now, gone := d.Status(), slices.Concat(d.ForgottenVersions, versionsOf(before))
	if before.Desired != nil && !follows(before.Campaign, now.Campaign) {
		gone = append(gone, f.Bundles[before.Desired.Artifact.SHA256].Version) // It may have been installed since.
	}
	shown := versionsOf(now)
	gone = slices.DeleteFunc(statable(gone), func(version string) bool {
		return slices.ContainsFunc(shown, func(other string) bool { return other == version || slot.Newer(other, version) })
	})
	d.ForgottenVersions = append([]string(nil), gone[max(len(gone)-maxForgottenVersions, 0):]...)
}

func versionsOf(status protocol.Status) []string {
	versions := []string{status.Observed.Version}
	for _, each := range status.Observed.Slots {
		versions = append(versions, each.Version)
	}
	for _, attempt := range status.Attempts {
		versions = append(versions, attempt.Version)
	}
	return versions
}

// statable sorts names, and leaves out repeats and those that no statement could carry.
func statable(versions []string) []string {
	versions = slices.DeleteFunc(versions, func(version string) bool { return !statement.IsLabel(version) })
	slices.Sort(versions)
	return slices.Compact(versions)
}

// ledgerStatement is the pending ledger statement in a form that the device's Pawl understands, or nil. One
// for a ledger that went back waits for a Pawl that can doubt by version, and holds up nothing meanwhile.
func (d *Device) ledgerStatement() *statement.Ledger {
	switch pending := d.Commands.Ledger; {
	case pending == nil || d.Report.DoubtsByVersion:
		return pending
	case pending.Ledger != "":
		return nil
	default:
		return new(pending.ByName())
	}
}
