package campaign

import (
	"fmt"
	"slices"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// This file answers where the content of a slot came from. An attempt counts as
// its source until something shows that it is not, whatever became of the attempt.

// writerOf returns the last attempt that can have written what a bootable slot holds, or nil.
func (r *Record) writerOf(name slot.Name) *Attempt {
	return r.writerBesides(name, func(*Attempt) bool { return false })
}

// withdrawnIn returns the withdrawn attempt whose bundle a slot may hold, or nil.
func (r *Record) withdrawnIn(name slot.Name) *Attempt {
	withdrawn := func(a *Attempt) bool { return a.Barred || a.Why.Code == reason.SlotWithdrawn }
	mayHaveLeftIt := func(a *Attempt) bool { return !withdrawn(a) && !a.wasWritten() }
	if a := r.writerBesides(name, mayHaveLeftIt); a != nil && withdrawn(a) {
		return a
	}
	return nil
}

func (r *Record) writerBesides(name slot.Name, skips func(*Attempt) bool) *Attempt {
	for i := len(r.Attempts) - 1; i >= 0 && name != ""; i-- {
		switch a := &r.Attempts[i]; {
		case a.Target != name || a.State == protocol.Satisfied || a.NotInSlot || skips(a):
		case a.wasWritten() && a.showsOtherImage(r.Observed.Slots.Find(name)):
			return nil
		default:
			return a
		}
	}
	return nil
}

// wasWritten reports whether the attempt is known to have put all of its bundle in place.
func (a *Attempt) wasWritten() bool {
	return slices.Contains([]protocol.AttemptState{
		protocol.Written, protocol.Confirmed, protocol.Unhealthy, protocol.RolledBack, protocol.Withdrawn,
	}, a.State)
}

// showsOtherImage reports whether RAUC has finished writing to the slot an image that is not the attempt's.
func (a *Attempt) showsOtherImage(member slot.Slot) bool {
	return a.Manifest != nil && member.Status == slot.OK && a.Manifest.Has(member.Class) && !slices.ContainsFunc(a.Manifest.Images, member.Holds)
}

// installerOfBooted returns the attempt whose whole bundle the running slot holds, or nil.
func (r *Record) installerOfBooted() *Attempt {
	if a := r.writerOf(r.Observed.Boot.Slot); a != nil && a.wasWritten() && !a.overwritten(r.Observed.Slots) {
		return a
	}
	return nil
}

// BootedAttempt returns the attempt that stands for the running system: the one
// that installed it, or a later one that it satisfied. It is nil if there is none.
func (r *Record) BootedAttempt() *Attempt {
	if active := r.Active(); active != nil && active.Booted {
		return active
	}
	if confirmed := r.confirmedSlot(r.Observed.Boot.Slot); confirmed != nil && confirmed.Attempt != "" {
		return r.Attempt(confirmed.Attempt)
	}
	return r.installerOfBooted()
}

// cameFromOutside reports whether the record shows that a slot's content is
// the factory's or a foreign install's, and that no attempt can have written it.
func (r *Record) cameFromOutside(name slot.Name) bool {
	if r.writerOf(name) != nil || r.Reconciling() {
		return false
	}
	// A record that went back in time has forgotten its own install, and then hears of the intents since.
	if under, unseen := r.Observed.UnseenSlots[name]; unseen && under != r.position() {
		return false
	}
	return !r.PastLost || slices.Contains(r.Observed.ForeignSlots, name)
}

// doubtNewRecord looks at the slots for the first time. A record that pawl init did not make may
// stand in for one that vanished, unless RAUC has never installed anything here.
func (r *Record) doubtNewRecord(slots slot.Snapshot) {
	reconciled := r.Desired != nil && r.Desired.Reconciled
	installedBefore := slices.ContainsFunc(slots.Slots, func(member slot.Slot) bool { return member.Installs > 0 })
	if len(r.Observed.Slots.Slots) == 0 && installedBefore {
		r.PastLost = r.PastLost || r.Reconciling() || reconciled
	}
}

// position is the device's place in the order of campaigns.
func (r *Record) position() string { return fmt.Sprint(r.Domain.Epoch, " ", r.Mark()) }

// noteUnseenInstalls remembers the installs that the agent finds only after a reboot.
func (r *Record) noteUnseenInstalls(f Facts, s Settings) {
	observed := &r.Observed
	for _, was := range observed.Slots.Slots {
		if f.Slots.Find(was.Name).Installs <= was.Installs {
			continue
		}
		delete(observed.UnseenSlots, was.Name)
		if observed.SeenUnder != "" && was.Bootname != "" && observed.Boot.Since.Boot != f.Now.Boot {
			if observed.UnseenSlots == nil {
				observed.UnseenSlots = map[slot.Name]string{}
			}
			observed.UnseenSlots[was.Name] = observed.SeenUnder
		}
	}
	if observed.SeenUnder = ""; s.Unmirrored {
		observed.SeenUnder = r.position()
	}
}

// UnseenInstalls names those of the slots that the agent has found written after a reboot, or is about to.
func (r *Record) UnseenInstalls(slots []slot.Slot, now clock.Instant) (names []slot.Name) {
	observed := r.Observed
	rebooted := len(observed.Slots.Slots) > 0 && observed.Boot.Since.Boot != now.Boot
	for _, each := range slots {
		_, found := observed.UnseenSlots[each.Name]
		if found && r.writerOf(each.Name) == nil || rebooted && each.Installs > observed.Slots.Find(each.Name).Installs {
			names = append(names, each.Name)
		}
	}
	return names
}

// noteForeignInstalls compares the slots with those last seen, while no attempt is writing.
func (r *Record) noteForeignInstalls(slots slot.Snapshot) []reason.Entry {
	var entries []reason.Entry
	for _, was := range r.Observed.Slots.Slots {
		now := slots.Find(was.Name)
		if now.Installs <= was.Installs {
			continue
		}
		entries = append(entries, reason.SlotsChanged.Because(
			"an install that Pawl did not dispatch wrote version %q to slot %s", now.Version, now.Name).Entry(reason.Noted))
		// A count also rises when RAUC finds a status again that it could not read.
		writer := r.writerOf(now.Name)
		certain := was.Status != "" || writer == nil || writer.showsOtherImage(now)
		if certain && now.Status == slot.OK && now.Bootname != "" {
			r.disown(now.Name)
		}
	}
	return entries
}

// disown records that a foreign install has replaced all that attempts wrote to a slot.
func (r *Record) disown(name slot.Name) {
	for i := range r.Attempts {
		if r.Attempts[i].Target == name {
			r.Attempts[i].NotInSlot = true
		}
	}
	if r.PastLost && !slices.Contains(r.Observed.ForeignSlots, name) {
		r.Observed.ForeignSlots = append(r.Observed.ForeignSlots, name)
	}
}

// makeRoomForAttempt forgets the oldest attempts, except those that account for a slot.
func (r *Record) makeRoomForAttempt() {
	for i := 0; len(r.Attempts) >= protocol.MaxAttemptsKept && i < len(r.Attempts); {
		a := &r.Attempts[i]
		linked := slices.ContainsFunc(r.Observed.ConfirmedSlots, func(confirmed ConfirmedSlot) bool { return confirmed.Attempt == a.ID })
		if linked || r.writerOf(a.Target) == a {
			i++
			continue
		}
		r.Attempts = slices.Delete(r.Attempts, i, i+1)
	}
}
