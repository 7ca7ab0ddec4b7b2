package campaign

import (
	"slices"

	"pawl/internal/wire/slot"
)

// evidence compares the slots before a dispatch with the slots after it.
//
// RAUC's transaction id cannot say whose install a slot holds: old versions
// have none, and 1.15 forgets it at a restart. A status cannot say that a write
// ended either, since before 1.11 a half-written slot keeps its old "ok". What
// every version does is count a slot's finished installs and its activations.
type evidence struct {
	before, after slot.Snapshot
	// manifest is nil if it could not be read.
	manifest *slot.Manifest
	target   slot.Name
}

func newEvidence(before, after slot.Snapshot, manifest *slot.Manifest) *evidence {
	e := &evidence{before: before, after: after, manifest: manifest}
	e.target = e.findTarget()
	return e
}

// spares lists the bootable slots that RAUC can have chosen.
func (e *evidence) spares() (names []slot.Name) {
	for _, candidate := range e.after.Slots {
		if candidate.Bootname != "" && candidate.Name != e.before.Booted().Name && e.mayHaveImageFor(candidate.Name) {
			names = append(names, candidate.Name)
		}
	}
	return names
}

// findTarget names the bootable slot that RAUC chose, or would have. It is empty if that cannot be told.
func (e *evidence) findTarget() slot.Name {
	spares, booted := e.spares(), e.after.Booted().Name
	readable := e.after.ReadsGood(e.after.Primary)
	for _, chosen := range []func(slot.Name) bool{
		func(slot.Name) bool { return len(spares) == 1 },
		e.groupWritten,
		func(name slot.Name) bool { return e.after.Find(name).Activations > e.before.Find(name).Activations },
		func(name slot.Name) bool {
			return readable && name != booted && e.before.Find(name).Good && !e.after.Find(name).Good
		},
		func(name slot.Name) bool { return name != e.before.Primary && name == booted },
		func(name slot.Name) bool {
			return name != e.before.Primary && name == e.after.Primary && !e.after.PassesOverBooted()
		},
		// It would have booted anyway, and RAUC cannot say what it holds.
		func(name slot.Name) bool { return name == booted && e.after.Find(name).Status == "" },
		e.groupChanged,
	} {
		if i := slices.IndexFunc(spares, chosen); i >= 0 {
			return spares[i]
		}
	}
	return ""
}

// targetIsGuess reports whether only the bootloader speaks for the target, among several.
func (e *evidence) targetIsGuess() bool {
	return len(e.spares()) > 1 && e.target != "" && !e.groupWritten(e.target) && e.after.Find(e.target).Status == ""
}

// handlerTarget names the slot that a bundle's own handler has left primary, for lack of other evidence.
func (e *evidence) handlerTarget() slot.Name {
	primary := e.after.Primary
	if e.manifest == nil || e.manifest.ImagesOnly || primary == e.after.Booted().Name {
		return ""
	}
	if slices.Contains(e.spares(), primary) || (primary != e.before.Primary && !e.after.PassesOverBooted()) {
		return primary
	}
	return ""
}

// mayHaveImageFor reports whether the bundle can have an image for the bootable slot or a child of it.
func (e *evidence) mayHaveImageFor(bootable slot.Name) bool {
	return e.manifest == nil || e.anySlot(func(member slot.Slot) bool {
		return e.after.BootsWith(member) == bootable && e.manifest.Has(member.Class)
	})
}

func (e *evidence) anySlot(matches func(slot.Slot) bool) bool {
	return slices.ContainsFunc(e.after.Slots, matches)
}

func (e *evidence) changed(now slot.Slot) bool { return !sameRecord(now, e.before.Find(now.Name)) }

func (e *evidence) groupChanged(bootable slot.Name) bool {
	return e.anySlot(func(member slot.Slot) bool { return e.after.BootsWith(member) == bootable && e.changed(member) })
}

// groupWritten is groupChanged, except for a status that is gone. RAUC can lose that of any slot.
func (e *evidence) groupWritten(bootable slot.Name) bool {
	return e.anySlot(func(member slot.Slot) bool {
		return e.after.BootsWith(member) == bootable && e.changed(member) && member.Status != ""
	})
}

// rewritten reports whether RAUC finished a write to the slot since the dispatch.
func (e *evidence) rewritten(now slot.Slot) bool {
	return now.Status == slot.OK && now.Installs > e.before.Find(now.Name).Installs
}

// writeFailed reports whether RAUC recorded a failed write to the slot since the dispatch.
func (e *evidence) writeFailed(now slot.Slot) bool {
	return e.changed(now) && now.Status == slot.Failed
}

// everyImage reports whether each image lies in its place, in a slot that passes the test.
func (e *evidence) everyImage(test func(slot.Slot) bool) bool {
	return e.manifest != nil && !slices.ContainsFunc(e.manifest.Images, func(image slot.Image) bool {
		return !e.anySlot(func(member slot.Slot) bool {
			group := e.after.BootsWith(member)
			inPlace := group == e.target || group == ""
			return member.Holds(image) && inPlace && test(member)
		})
	})
}

// bundleWritten reports whether the bundle is in the slots, be it from this install or
// from an earlier one that RAUC saw no need to repeat.
func (e *evidence) bundleWritten() bool {
	if e.manifest == nil {
		return e.anySlot(e.rewritten) && !e.anySlot(func(member slot.Slot) bool { return e.changed(member) && member.Status != slot.OK })
	}
	return e.everyImage(func(slot.Slot) bool { return true })
}

// activated reports whether RAUC took its last step, making the target primary.
func (e *evidence) activated() bool {
	// A failed read shows no primary, and it may have been the target.
	target, wasPrimary := e.after.Find(e.target), e.before.Primary == e.target || e.before.Primary == ""
	if target.Activations > e.before.Find(e.target).Activations {
		return true
	}
	// RAUC marks the target bad before it writes, so one that is primary after a write was made so again.
	isPrimary := e.target != "" && e.after.Primary == e.target
	neededActivation := e.rewritten(target) || (!wasPrimary && !e.after.PassesOverBooted())
	if isPrimary && neededActivation {
		return true
	}
	// A slot that runs may have used up its tries since. One that was primary before boots with no help.
	bootsAnyway := wasPrimary && !e.changed(target) && target.Status == slot.OK
	return target.State == slot.Booted && !bootsAnyway
}

// onlyBooted reports whether the target runs, with no trace of a write or an activation.
func (e *evidence) onlyBooted() bool {
	target := e.after.Find(e.target)
	return target.State == slot.Booted && !e.anySlot(e.changed) && target.Activations == e.before.Find(e.target).Activations
}

// untouched reports whether RAUC stopped before it began on the target, which it marks bad first.
func (e *evidence) untouched() bool {
	stayedGood := e.before.Find(e.target).Good && e.after.Find(e.target).Good
	return stayedGood && !e.skipsActivation() && !e.groupChanged(e.target) && !e.activated()
}

// awaitsBoot reports whether the target is primary while another slot runs.
func (e *evidence) awaitsBoot() bool {
	return e.after.Primary == e.target && e.after.Booted().Name != e.target
}

// skipsActivation reports whether RAUC makes no bootloader call for this bundle.
func (e *evidence) skipsActivation() bool {
	return e.manifest != nil && !e.manifest.Has(e.after.Find(e.target).Class)
}

// slotWithLostStatus names a slot whose status RAUC has lost.
func (e *evidence) slotWithLostStatus() slot.Name {
	return e.firstSlot(func(now slot.Slot) bool {
		was := e.before.Find(now.Name)
		countFell := now.Installs < was.Installs && now.Status == slot.OK
		statusGone := now.Status == "" && was.Status == slot.OK
		return countFell || statusGone
	})
}

// slotWithForeignWrite names a slot that somebody else's install has written, or failed on.
func (e *evidence) slotWithForeignWrite() slot.Name {
	return e.firstSlot(func(now slot.Slot) bool {
		ended := e.rewritten(now) || e.writeFailed(now)
		ours := func(image slot.Image) bool { return image.Class == now.Class && image.Digest == now.Image }
		return e.manifest != nil && ended && !slices.ContainsFunc(e.manifest.Images, ours)
	})
}

// slotWrittenTwice names a slot that was written again after a write to it had ended.
// One install does that once, so another has covered this one's traces.
func (e *evidence) slotWrittenTwice() slot.Name {
	return e.firstSlot(func(now slot.Slot) bool {
		ended := e.before.Find(now.Name).Installs + 1
		begunAgain := now.Installs == ended && now.Status == slot.Pending
		return now.Installs > ended || begunAgain
	})
}

// failure returns RAUC's record of a failure that the agent was not there to hear.
func (e *evidence) failure() string {
	if e.after.Service == e.before.Service && e.after.LastError != e.before.LastError && e.after.LastError != "" {
		return e.after.LastError
	}
	if name := e.firstSlot(e.writeFailed); name != "" {
		return "it recorded a failure on slot " + string(name)
	}
	return ""
}

func (e *evidence) firstSlot(matches func(slot.Slot) bool) slot.Name {
	if i := slices.IndexFunc(e.after.Slots, matches); i >= 0 {
		return e.after.Slots[i].Name
	}
	return ""
}
