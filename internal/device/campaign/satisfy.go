package campaign

import (
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// needsNoInstall reports whether installing the desired bundle, which has this
// manifest, would change nothing that runs. Any doubt costs one write.
func (r *Record) needsNoInstall(manifest *slot.Manifest, s Settings) bool {
	slots, health := r.Observed.Slots, r.Observed.Boot.Health
	if manifest == nil || !isRunning(*manifest, slots) || health == protocol.HealthFailed || health == protocol.HealthRescue {
		return false
	}
	// Some bootloaders pass over a slot until it is marked good in this boot, and some do not show a one-shot flag.
	bootsNext := r.bootsNext(slots) && r.Observed.Boot.Activated.MayWait == "" || health == protocol.HealthChecking
	installer := r.installerOfBooted()
	if installer != nil && installer.isReuse() {
		installer = r.writerBesides(installer.Target, (*Attempt).isReuse) // A reuse has run no hook.
	}
	// A hook may have work for each transition.
	newTransition := installer != nil && r.Desired.Transition != "" && r.Desired.Transition != installer.Transition
	hooksHaveRun := installer != nil && installer.Bundle == r.Desired.Artifact.SHA256 && !newTransition && len(r.OwedRedos) == 0
	noHookLeft := manifest.ImagesOnly || hooksHaveRun
	return bootsNext && noHookLeft && !r.doubtsRunningImages(*manifest, s)
}

// doubtsRunningImages reports whether RAUC's record of the images may not be what is in use.
func (r *Record) doubtsRunningImages(manifest slot.Manifest, s Settings) bool {
	slots, last := r.Observed.Slots, r.last()
	if r.mayBeReflashed(s.ImageVersion) {
		return true
	}
	// Before 1.11, RAUC shows the previous image of a slot whose write broke off.
	brokeOff := last != nil && last.brokeOff()
	return slices.ContainsFunc(slots.Slots, func(member slot.Slot) bool {
		if slots.BootsWith(member) != "" || !manifest.Has(member.Class) {
			return false
		}
		// Of several slots that the bootloader does not switch, RAUC cannot say which is in use.
		return brokeOff || !slices.ContainsFunc(manifest.Images, member.Holds)
	})
}

// mayBeReflashed reports whether the running image's own version contradicts RAUC's record. One
// that the image already gave when it booted from Pawl's own install is only spelt otherwise.
func (r *Record) mayBeReflashed(own string) bool {
	recorded, installer := r.Observed.Slots.Booted().Version, r.installerOfBooted()
	if installer != nil && installer.ImageVersion == own {
		return false
	}
	return own != "" && recorded != "" && own != recorded
}

// knownManifest returns the desired bundle's manifest if an attempt on record has read it.
func (r *Record) knownManifest() *slot.Manifest {
	for _, a := range slices.Backward(r.Attempts) {
		if a.Bundle == r.Desired.Artifact.SHA256 && a.Manifest != nil && !a.isReuse() {
			return a.Manifest
		}
	}
	return nil
}

// nextForRunningBundle takes an intent that needs no install to satisfied. That
// lets the confirmed stage run, so the authority's gates apply as to a dispatch.
func (r *Record) nextForRunningBundle(f Facts) Step {
	if !r.mayOverwriteSpare() {
		return Step{Hold: r.awaitingHealthHold()}
	}
	if gate, closed := r.Desired.closedGate(f.Now); closed {
		return gate
	}
	return Step{Do: Satisfy, Intent: r.Desired.IntentID}
}

// Satisfy records that nothing is left to do for the desired intent, after Next has returned that task.
func (r *Record) Satisfy(id statement.AttemptID, f Facts) reason.Entry {
	if f.Bundle.Manifest == nil {
		f.Bundle.Manifest = r.knownManifest()
	}
	attempt := r.begin(id, f)
	attempt.Target, attempt.Booted = r.Observed.Boot.Slot, true
	if confirmed := r.confirmedSlot(attempt.Target); confirmed != nil && attempt.coversTarget(r.Observed.Slots) {
		// The stage runs again for this intent's transition. The ledger keeps what is done from repeating.
		confirmed.Attempt, confirmed.ConfirmedStageDone, confirmed.StageOwed = id, false, nil
	}
	return attempt.setState(protocol.Satisfied, reason.AlreadyRunning.Because("every image of generation %d already runs; nothing is written", attempt.Generation), f.Now)
}

// coversTarget reports whether the bundle has an image for the target slot or a child of it.
func (a *Attempt) coversTarget(slots slot.Snapshot) bool {
	return a.Target != "" && (&evidence{after: slots, manifest: a.Manifest}).mayHaveImageFor(a.Target)
}
