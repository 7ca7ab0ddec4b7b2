package campaign

import (
	"slices"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
)

// Standing is what may become of the running slot while nothing can be saved.
type Standing int

const (
	// LeftToBootloader is neither marked nor left. If it is new, its tries run out.
	LeftToBootloader Standing = iota
	// MarkedGood was confirmed in this boot, before the state failed.
	MarkedGood
	// GoodBefore is marked good once it is healthy.
	GoodBefore
	// LastBootable is marked good once it is healthy, since nothing else would boot.
	LastBootable
	// NewRelease is left for the proven slot, since it could take no update.
	NewRelease
)

// OnTrial reports whether the running slot has never passed its check, and another has.
func (r *Record) OnTrial() bool {
	return r.confirmedSlot(r.Observed.Boot.Slot) == nil && r.lastConfirmedSlot() != ""
}

// StandingWithoutState judges the running slot by a record that has observed the slots
// and cannot be saved. That is an empty one where none can be read. statusLasts is
// whether RAUC would remember having written a slot.
//
// A release may itself be why the state is out of reach, as with a bad fstab. So
// the slot is marked good only on evidence that it is not a new one.
func (r *Record) StandingWithoutState(s Settings, statusLasts bool) Standing {
	boot, slots, active := r.Observed.Boot, r.Observed.Slots, r.Active()
	neverWritten := func(name slot.Name) bool {
		found := slots.Find(name)
		return statusLasts && found.Status == "" && found.Installs == 0
	}
	// A primary slot that RAUC has written may be waiting for its reboot.
	nothingWaits := slots.Primary == boot.Slot || neverWritten(slots.Primary)
	dispatched := active != nil && active.Target == boot.Slot
	hasSpare := slices.ContainsFunc(slots.Slots, func(spare slot.Slot) bool { return spare.State != slot.Booted && spare.Good && !s.isRescue(spare) })
	switch {
	case boot.Health == protocol.HealthPassed:
		return MarkedGood
	case r.OnTrial() && slots.Find(r.lastConfirmedSlot()).Good && (dispatched || boot.Withdrawn):
		return NewRelease
	case r.MayConfirm() != nil:
		return LeftToBootloader
	case r.confirmedSlot(boot.Slot) != nil:
		return GoodBefore
	case !hasSpare:
		return LastBootable
	case !r.OnTrial() && !dispatched && neverWritten(boot.Slot) && nothingWaits:
		return GoodBefore // It came from the factory.
	}
	return LeftToBootloader
}

// MustStayBootable reports whether the running slot is marked good even if it misses its deadline.
func (r *Record) MustStayBootable() bool { return r.MayConfirm() == nil && r.isLastResort(true) }

// ProvenSlot is where a NewRelease is left for.
func (r *Record) ProvenSlot() slot.Name { return r.lastConfirmedSlot() }
