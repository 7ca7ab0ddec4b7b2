package campaign

import (
	"cmp"
	"fmt"
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// This file takes a device to a release that one of its slots still holds, if the intent allows that.
//
// The slot gives up its proof, and the attempt begins as it would end under activate-installed=false:
// written, and yet to be activated. From there every Pawl treats it as any other, the one in that slot too.

// The tasks of this rule.
const (
	VerifySpare Task = "verify-spare"
	ReuseSlot   Task = "reuse-slot"
)

// VerifiedSpare is like Verified, for a slot that an intent is to reuse.
type VerifiedSpare struct {
	Intent  IntentID
	Slot    slot.Name
	Service string
}

// plansReuse reports whether the intent allows a reuse, and nothing has spoken against it yet.
func (d *Desired) plansReuse() bool { return d.Policy.ReuseSlot && d.NotReused == "" }

// lacksBundle reports whether the intent names only a slot.
func (d *Desired) lacksBundle() bool { return d.Policy.ReuseSlot && !d.Artifact.HasFile() }

func (a *Attempt) isReuse() bool { return a.Reused != nil }

// mayJudgeReuse is false while the slots may be about to change, or the bootloader cannot be read.
func (r *Record) mayJudgeReuse() bool {
	return r.Active() == nil && r.Discard == "" && r.mayOverwriteSpare() && (r.Observed.Slots.Primary != "" || r.Observed.Boot.inRescue())
}

// observeReuse saves why no slot can be reused, or that one can after all. It returns an entry if a refusal is news.
func (r *Record) observeReuse(s Settings) []reason.Entry {
	d := r.Desired
	if !r.MayDispatch() || !d.Policy.ReuseSlot || r.Reconciling() || !r.mayJudgeReuse() {
		return nil
	}
	// An install has taken the slot's proof by now, which is not why it was needed.
	if latest := r.Latest(); latest != nil && !latest.isReuse() && d.NotReused != "" {
		return nil
	}
	was := d.NotReused
	if _, d.NotReused = r.slotToReuse(s); d.NotReused == "" || d.NotReused == was || d.lacksBundle() {
		return nil
	}
	return []reason.Entry{d.entry(reason.Noted, reason.SlotNotReused.Because("%s, so generation %d is installed as usual", d.NotReused, d.Generation))}
}

// slotToReuse returns the proof of the slot that holds the desired release, or else says why there is none.
func (r *Record) slotToReuse(s Settings) (found ConfirmedSlot, whyNot string) {
	if r.Observed.Boot.inRescue() {
		return found, "a rescue system runs"
	}
	// The running slot needs no reboot, so it comes first.
	for _, running := range []bool{true, false} {
		for _, root := range r.Observed.Slots.Slots {
			if s.isRescue(root) || running != (root.State == slot.Booted) {
				continue
			}
			proof, cause := r.judgeSlot(root, s)
			if cause == "" {
				return proof, ""
			}
			if !running && whyNot == "" {
				whyNot = fmt.Sprintf("slot %s %s", root.Name, cause)
			}
		}
	}
	return found, cmp.Or(whyNot, "the device has no other slot")
}

// judgeSlot returns a slot's proof, and what keeps the slot from being reused, if anything does.
func (r *Record) judgeSlot(root slot.Slot, s Settings) (_ ConfirmedSlot, cause string) {
	proof, takenOut := r.confirmedSlot(root.Name), false
	if last := r.writerOf(root.Name); proof == nil && last != nil && last.leftSlotUntried() {
		proof, takenOut = last.Reused, true
	}
	if proof == nil {
		return ConfirmedSlot{}, "is not known to have passed its check with what it holds"
	}
	boot := r.Observed.Boot
	// A write that broke off leaves a slot bad, and RAUC may keep no other trace of it.
	badMarkExplained := takenOut || s.MarksSparesBad && (root.Status != "" || s.StatusLasts)
	switch cause = r.compareRelease(root, *proof); {
	case cause != "":
	case !sameRecord(root, slot.Slot{Status: proof.Status, Image: proof.Image, Installs: proof.Installs}):
		cause = "is no longer in RAUC's record as it passed its check"
	case root.Name == r.Desired.DamagedSlot:
		cause = "does not have the hash of its image"
	case root.Name == boot.Slot && (takenOut || boot.Health != protocol.HealthPassed || !r.bootsNext(r.Observed.Slots) || boot.Activated.MayWait != ""):
		cause = "is unhealthy, or does not boot next"
	case !root.Good && !badMarkExplained:
		cause = "is marked bad, and may be half written"
	}
	return *proof, cause
}

// leftSlotUntried reports whether a reuse has ended with nothing said against its slot.
func (a *Attempt) leftSlotUntried() bool {
	withdrawn := a.Why.Code == reason.SlotWithdrawn && a.Returns == 0
	return a.isReuse() && (withdrawn || a.givenBack()) && !a.ForeignInstallSeen && !a.MayBeTorn
}

// noteInstallAfterReuse is called while RAUC is busy. The slot of a reuse that has ended is
// marked bad already, so the boot order cannot tell of another install that breaks off in it.
func (r *Record) noteInstallAfterReuse() {
	for i := range r.Attempts {
		if a := &r.Attempts[i]; a.State.Ended() && a.leftSlotUntried() {
			a.ForeignInstallSeen = true
		}
	}
}

// compareRelease says how a bootable slot, with its children, differs from the desired release.
// Digests decide where the record has any. The version is for a slot that Pawl did not write.
func (r *Record) compareRelease(root slot.Slot, proof ConfirmedSlot) (cause string) {
	d, slots := r.Desired, r.Observed.Slots
	writer, manifest := r.writerBesides(root.Name, (*Attempt).isReuse), r.knownManifest()
	version := cmp.Or(root.Version, proof.ImageVersion)
	wroteIt := writer != nil && writer.Bundle == d.Artifact.SHA256
	switch {
	case writer != nil && differ(writer.ImageVersion, proof.ImageVersion):
		return "has been flashed since Pawl wrote it"
	case slices.ContainsFunc(r.SlotGroup(root.Name), func(member slot.Slot) bool { return member.Status != "" && member.Status != slot.OK }):
		return "has a part that is half written"
	case manifest != nil && (writer != nil || root.Status != ""):
		return compareImages(*manifest, slots, root.Name, wroteIt, version)
	case writer != nil && !d.lacksBundle() && !wroteIt:
		return fmt.Sprintf("holds another bundle, of version %q", version)
	case wroteIt:
	case version == "" || d.Policy.SlotVersion == "":
		return "cannot be told by its version to hold that release"
	case version != d.Policy.SlotVersion:
		return fmt.Sprintf("holds version %q", version)
	case writer != nil && writer.overwritten(slots), writer == nil && r.hasPartOfOtherVersion(root.Name, version):
		return "has a part of another release"
	}
	// Only its bundle could tell what else the release has. Without one, nothing could put that back.
	if running := r.installerOfBooted(); !d.lacksBundle() && root.State != slot.Booted && running != nil && running.reachesOutside(slots) {
		return "cannot undo what the running bundle has installed outside its slots"
	}
	return ""
}

// compareImages is compareRelease for a bundle whose manifest is known. An image
// that a hook writes has no digest, so it counts only if this very bundle wroteIt.
func compareImages(manifest slot.Manifest, slots slot.Snapshot, root slot.Name, wroteIt bool, version string) (cause string) {
	for _, image := range manifest.Images {
		inPlace := slices.ContainsFunc(slots.Slots, func(member slot.Slot) bool {
			return member.Holds(image) && cmp.Or(slots.BootsWith(member), root) == root
		})
		if !inPlace || image.Digest == "" && !wroteIt {
			return fmt.Sprintf("has version %q, and the bundle's image for %s is not in place", version, image.Class)
		}
	}
	if manifest.Artifacts > 0 {
		return "cannot bring back the bundle's artifacts"
	}
	return ""
}

func differ(one, other string) bool { return one != "" && other != "" && one != other }

func (r *Record) hasPartOfOtherVersion(root slot.Name, version string) bool {
	return slices.ContainsFunc(r.SlotGroup(root), func(member slot.Slot) bool {
		return member.Name != root && member.Status != "" && member.Version != version
	})
}

// reachesOutside reports whether the bundle has artifacts, or an image for a slot that the bootloader does not switch.
func (a *Attempt) reachesOutside(slots slot.Snapshot) bool {
	return a.Manifest != nil && (a.Manifest.Artifacts > 0 || slices.ContainsFunc(slots.Slots, func(member slot.Slot) bool {
		return slots.BootsWith(member) == "" && a.Manifest.Has(member.Class)
	}))
}

// SlotGroup lists a bootable slot and its children.
func (r *Record) SlotGroup(root slot.Name) []slot.Slot {
	slots := r.Observed.Slots
	return slices.DeleteFunc(slices.Clone(slots.Slots), func(member slot.Slot) bool { return slots.BootsWith(member) != root })
}

// nextForReuse takes the intent through every gate of an install, and through none of a download.
func (r *Record) nextForReuse(f Facts, s Settings) Step {
	d := r.Desired
	if !r.mayOverwriteSpare() {
		return Step{Hold: r.awaitingHealthHold()}
	}
	if !r.mayJudgeReuse() {
		step, _ := r.awaitBootable(f, s)
		return step
	}
	proof, _ := r.slotToReuse(s)
	reuse := Step{Do: ReuseSlot, Intent: d.IntentID, Slot: proof.Slot}
	if proof.Slot == r.Observed.Boot.Slot {
		if step := r.nextForRunningBundle(f); step.Do == "" {
			return step
		}
		return reuse
	}
	// This comes first, so that the bundle can be fetched while a gate is closed.
	if f.VerifiedSpare != (VerifiedSpare{Intent: d.IntentID, Slot: proof.Slot, Service: f.Slots.Service}) {
		return Step{Do: VerifySpare, Intent: d.IntentID, Slot: proof.Slot}
	}
	if gate, closed := r.closedGate(f, s); closed {
		return gate
	}
	if step, waits := r.awaitProduct(InstallGate, d.IntentID, f, s); waits {
		return step
	}
	return r.lastStepsBefore(reuse, f, s)
}

// NoteDamagedSpare records that the slot of a VerifySpare is not whole.
func (r *Record) NoteDamagedSpare(step Step) {
	if r.IsDesired(step.Intent) {
		r.Desired.DamagedSlot = step.Slot
	}
}

// ReuseSlot begins an attempt that writes nothing, after Next has returned that task for these facts.
func (r *Record) ReuseSlot(id statement.AttemptID, f Facts, s Settings) reason.Entry {
	d := r.Desired
	proof, _ := r.slotToReuse(s)
	root := r.Observed.Slots.Find(proof.Slot)
	// This manifest is the slot's own. By it every Pawl knows the version, and notices a later write.
	f.Bundle.Manifest = &slot.Manifest{Compatible: r.Observed.Compatible, Version: cmp.Or(root.Version, proof.ImageVersion)}
	for _, member := range r.SlotGroup(root.Name) {
		f.Bundle.Manifest.Images = append(f.Bundle.Manifest.Images, slot.Image{Class: member.Class, Digest: member.Image})
	}
	proof.StageOwed = nil
	if root.State == slot.Booted {
		entry := r.Satisfy(id, f)
		r.last().Reused = &proof
		return entry
	}
	a := r.begin(id, f)
	a.Target, a.Before, a.Reused = root.Name, f.Slots, &proof
	d.AttemptsUsed = min(d.AttemptsUsed+1, d.Policy.Budget())
	r.dropProofs(func(other ConfirmedSlot) bool { return other.Slot == root.Name })
	return a.setState(protocol.Written, reason.SlotReused.Because(
		"slot %s still holds version %q, and boots it on trial; nothing is fetched or written, and no install hook runs", root.Name, a.Manifest.Version), f.Now)
}

// ReusedSlotFault fails the check of a reused slot whose image shows, once it runs, that it was flashed past RAUC.
func (r *Record) ReusedSlotFault() *reason.Reason {
	a, boot := r.Active(), r.Observed.Boot
	if a == nil || !a.isReuse() || a.Target != boot.Slot || !differ(a.Reused.ImageVersion, boot.ImageVersion) {
		return nil
	}
	return reason.HealthFailed.Because("slot %s had image version %q when it passed its check, and has %q now", boot.Slot, a.Reused.ImageVersion, boot.ImageVersion)
}

// keepImageVersion is called when another slot has booted. The first release saved the version
// of a factory image only as the running one, and RAUC has none.
func (r *Record) keepImageVersion() {
	last := r.Observed.Boot.Slot
	if proof := r.confirmedSlot(last); proof != nil && proof.ImageVersion == "" && !r.Observed.Slots.Find(last).Written() {
		proof.ImageVersion = r.Observed.Version
	}
}
