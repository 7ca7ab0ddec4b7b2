package campaign

import (
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
)

// This file is about bundles with a [handler] of their own. That does all of the install, and
// RAUC's record goes on describing what the slots held before.

// noteUnrecordedWrite finds out whether an attempt was written with no trace in RAUC's record.
func (a *Attempt) noteUnrecordedWrite(slots slot.Snapshot) {
	mayHaveHandler := a.Manifest != nil && !a.Manifest.ImagesOnly && !a.isReuse()
	if a.State != protocol.Written || a.Before == nil || a.Target == "" || a.StaleSlots != nil || !mayHaveHandler {
		return
	}
	e := &evidence{before: *a.Before, after: slots, manifest: a.Manifest, target: a.Target}
	onlyByVerdict := a.Verdict != "" && !e.activated()
	if e.groupChanged(a.Target) || e.bundleWritten() || onlyByVerdict {
		return
	}
	for _, member := range slots.Slots {
		if slots.BootsWith(member) == a.Target && a.Manifest.Has(member.Class) {
			a.StaleSlots = append(a.StaleSlots, member)
		}
	}
}

// restateProof keeps the proof of a slot that passed its check before the attempt was known
// to have written it, as ahead of an operator's verdict. Only the word for its content changes.
func (r *Record) restateProof(a *Attempt, reported slot.Snapshot) {
	boot, proof := r.Observed.Boot, r.confirmedSlot(a.Target)
	if proof != nil && boot.Slot == a.Target && (boot.Health == protocol.HealthPassed || a.Verdict != "") {
		now := r.withUnrecordedWrites(reported).Find(a.Target)
		proof.Status, proof.Image = now.Status, now.Image
	}
}

// forgetReplacedWrites drops what RAUC has since written over. If it then lost its
// status, the slot would otherwise look like the empty one that a handler once wrote.
func (r *Record) forgetReplacedWrites(reported slot.Snapshot) {
	for i := range r.Attempts {
		if a := &r.Attempts[i]; a.State.Ended() {
			a.StaleSlots = slices.DeleteFunc(a.StaleSlots, func(stale slot.Slot) bool { return reported.Find(stale.Name).Installs > stale.Installs })
		}
	}
}

// withUnrecordedWrites returns the slots as RAUC would describe them, had it done those writes itself.
func (r *Record) withUnrecordedWrites(reported slot.Snapshot) slot.Snapshot {
	corrected := reported
	corrected.Slots = slices.Clone(reported.Slots)
	for _, a := range r.Attempts {
		for _, stale := range a.StaleSlots {
			i := slices.IndexFunc(reported.Slots, func(now slot.Slot) bool { return now.Name == stale.Name && sameRecord(now, stale) })
			if i < 0 || a.NotInSlot {
				continue
			}
			member := &corrected.Slots[i]
			for _, image := range a.Manifest.Images {
				if image.Class == member.Class {
					member.Status, member.Image, member.Version = slot.OK, image.Digest, a.Manifest.Version
				}
			}
		}
	}
	return corrected
}

// sameRecord reports whether RAUC says the same of the content of a slot at two times.
func sameRecord(one, other slot.Slot) bool {
	return one.Status == other.Status && one.Image == other.Image && one.Installs == other.Installs
}
