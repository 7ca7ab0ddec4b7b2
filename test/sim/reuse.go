package sim

import (
	"cmp"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/sim/oracle"
)

// versionOf is the release that an intent names, by its bundle or else as a slot's.
func (w *world) versionOf(intent statement.Intent) string {
	if !intent.Artifact.HasFile() {
		return intent.Policy.SlotVersion
	}
	return w.releaseOf(intent.Artifact.SHA256).version
}

// spareHolds returns what the spare side truly holds, and what that calls itself.
func (b *board) spareHolds() (content, version string) {
	if content = b.content(b.truth.Spare()); content == factory {
		return content, cmp.Or(b.Flashed, factory)
	}
	return content, content
}

func (b *board) reused(attempt string, at oracle.Position) {
	b.tally("slot reused")
	content, version := b.spareHolds()
	b.truth.Reused(attempt, at, content, version)
}

// fetches tells the oracle of a download that begins.
func (b *board) fetches(bundle digest.SHA256) {
	content, _ := b.spareHolds()
	wanted := b.releaseOf(bundle).version
	inBootOrder := slices.Contains(b.bootable(), b.truth.Spare()) && b.blows == 0
	b.truth.Fetches(wanted, content == wanted && inBootOrder && !b.installedByHand)
}

// isBackOnFactoryImage reports whether the board truly runs that, confirmed, and a recall wants its version there.
func (b *board) isBackOnFactoryImage(desired fleet.Assignment, status protocol.Status) bool {
	content, confirmed := b.truth.Runs()
	reused := slices.ContainsFunc(status.Attempts, func(a protocol.Attempt) bool { return a.ReusedSlot && a.State.Succeeded() })
	return content == factory && confirmed && reused && (desired.Bundle == nil || desired.Bundle.Version == b.version())
}
