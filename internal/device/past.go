package device

import (
	"context"
	"slices"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"

	"pawl/internal/device/state"
)

// Told is what an operator or the fleet says of a past that a ledger does not know.
type Told struct {
	Releases, Transitions, Versions []string
	// Only means that no other release or transition has run.
	Only bool
}

// UnknownPast adds to what was told all that the slots and the attempts show.
func (d *Device) UnknownPast(ctx context.Context, told Told) (past effect.UnknownPast, err error) {
	slots := d.querySlots(ctx)
	now, err := d.Clock.Now()
	if err != nil {
		return past, err
	}
	err = d.Store.Fence(ctx, func(record *campaign.Record) error {
		past = d.unknownPast(told, slots, record, now)
		return nil
	})
	if state.IsLost(err) {
		return d.unknownPast(told, slots, new(campaign.Record), now), nil
	}
	return past, err
}

// FirstPast returns the past of a device's first ledger, which is nil if no effect can have run.
func (d *Device) FirstPast(ctx context.Context, word statement.FirstPast) (*effect.UnknownPast, error) {
	slots := d.querySlots(ctx)
	if word.On(slots) == statement.PastNone {
		return nil, nil
	}
	now, err := d.Clock.Now()
	return new(d.unknownPast(Told{}, slots, new(campaign.Record), now)), err
}

func (d *Device) querySlots(ctx context.Context) []slot.Slot {
	if d.Slots == nil {
		return nil
	}
	return d.Slots(ctx)
}

func (d *Device) unknownPast(told Told, slots []slot.Slot, record *campaign.Record, now clock.Instant) effect.UnknownPast {
	past := effect.UnknownPast{Before: now, Releases: told.Releases, Transitions: slices.Clone(told.Transitions), Evidence: new(effect.Evidence)}
	// The agent may remember what RAUC has lost.
	slots = slices.Concat(slots, record.Observed.Slots.Slots)
	past.Evidence.AddSlots(slots)
	for _, version := range told.Versions {
		past.Evidence.AddVersion(version)
	}
	if flashed := (slot.Snapshot{Slots: slots}).Booted().Status != slot.OK; flashed && d.ImageVersion != "" {
		past.Evidence.AddVersion(d.ImageVersion)
	}
	for _, attempt := range record.Attempts {
		if attempt.Manifest != nil {
			past.Evidence.AddVersion(attempt.Manifest.Version)
		}
		if attempt.Transition != "" && !slices.Contains(past.Transitions, attempt.Transition) {
			past.Transitions = append(past.Transitions, attempt.Transition)
		}
	}
	// RAUC names the version of an install only once it has written the slot.
	brokenOff := slices.ContainsFunc(slots, func(each slot.Slot) bool { return each.Status == slot.Pending })
	if brokenOff && len(record.Attempts) == 0 && len(told.Versions) == 0 {
		past.Evidence.Unnamed = true
	}
	if told.Only {
		return past.Complete()
	}
	return past
}
