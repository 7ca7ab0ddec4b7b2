package agent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// This file talks to the bootloader. What a mark does differs between RAUC's backends, so
// each function reads back and adds what is missing. A power cut between any two marks
// leaves something to boot.

func (a *Agent) mark(ctx context.Context, mark rauc.Mark, name slot.Name) error {
	if err := a.Installer.Mark(ctx, mark, name); err != nil {
		return fmt.Errorf("mark slot %s %s: %w", name, mark, err)
	}
	return nil
}

func (a *Agent) markAndRead(ctx context.Context, mark rauc.Mark, name slot.Name) (slot.Snapshot, error) {
	if err := a.mark(ctx, mark, name); err != nil {
		return slot.Snapshot{}, err
	}
	return a.Installer.Slots(ctx)
}

// markBootedGood tells the bootloader that the running slot has passed its check. It only reads the record.
func (a *Agent) markBootedGood(ctx context.Context, record *campaign.Record) error {
	slots, err := a.Installer.Slots(ctx)
	if err != nil {
		return err
	}
	plan := record.PlanGoodMark(slots)
	if plan.Skip {
		return nil
	}
	byName := plan.ByName || plan.Keep != ""
	if byName || !slots.ReturnsToBooted() {
		if slots, err = a.markGoodByName(ctx, plan, slots); err != nil {
			return err
		}
	}
	// This form has RAUC apply prevent-late-fallback, so the running slot must be enough by itself.
	if byName || !slots.ReturnsToBooted() {
		return plan.Check(slots)
	}
	return a.mark(ctx, rauc.MarkGood, rauc.BootedSlot)
}

// markGoodByName marks the running slot good and no other bad. It returns the slots as they are then.
func (a *Agent) markGoodByName(ctx context.Context, plan campaign.GoodMark, before slot.Snapshot) (slot.Snapshot, error) {
	booted := before.Booted().Name
	after, err := a.markAndRead(ctx, rauc.MarkGood, booted)
	switch {
	case err != nil:
	case plan.MustRestore(before, after):
		err = a.mark(ctx, rauc.MarkActive, plan.Keep)
	case plan.MustActivate(after):
		return a.markAndRead(ctx, rauc.MarkActive, booted)
	}
	return after, err
}

// makeBootable makes the running slot the one that the bootloader returns to. The next step reads that back.
func (a *Agent) makeBootable(ctx context.Context, record *campaign.Record, step campaign.Step) error {
	booted := record.Observed.Boot.Slot
	slots, err := a.markAndRead(ctx, rauc.MarkGood, booted)
	if err == nil && record.MustActivateBooted(slots, a.settings) {
		err = a.mark(ctx, rauc.MarkActive, booted)
	}
	if err != nil {
		return err
	}
	return errors.Join(
		a.update(ctx, func(record *campaign.Record, _ clock.Instant) []reason.Entry { return record.MadeBootable() }),
		a.recordResult(&a.madeBootable, step, reason.NotBootable, "", nil))
}

// switchSlots takes a slot out of the boot order. The other one is made primary
// first, so that a power cut in between leaves something to boot. Being second
// is not enough, or a later fallback would boot the slot after all.
func (a *Agent) switchSlots(ctx context.Context, bad, primary slot.Name) error {
	if primary != "" {
		slots, err := a.markAndRead(ctx, rauc.MarkActive, primary)
		if err == nil && !slots.Find(primary).Good {
			err = a.mark(ctx, rauc.MarkGood, primary) // On EFI it would boot only once.
		}
		if err != nil {
			return err
		}
	}
	return a.mark(ctx, rauc.MarkBad, bad)
}

func (a *Agent) discard(ctx context.Context, record *campaign.Record) error {
	bad := record.Discard
	if err := a.switchSlots(ctx, bad, record.SuccessorOf(bad)); err != nil {
		return err
	}
	slots, err := a.Installer.Slots(ctx)
	if err != nil {
		return err
	}
	if err := record.CheckDiscarded(slots); err != nil {
		return err
	}
	return a.update(ctx, (*campaign.Record).Discarded)
}

func (a *Agent) fallBack(ctx context.Context, boot campaign.Boot) error {
	var err error
	if boot.FirstLink.Missed && boot.FirstLink.MayBeEmpty {
		err = a.mark(ctx, rauc.MarkActive, boot.FallBackTo)
	} else {
		err = a.switchSlots(ctx, boot.Slot, boot.FallBackTo)
	}
	if err != nil {
		return err
	}
	return a.update(ctx, (*campaign.Record).FellBack)
}

func (a *Agent) cancelFallBack(ctx context.Context, record *campaign.Record) error {
	if plan, needed := record.PlanStay(a.settings); needed {
		if _, err := a.markGoodByName(ctx, plan, record.Observed.Slots); err != nil {
			return err
		}
	}
	return a.update(ctx, (*campaign.Record).CancelFallBack)
}

// markFailures is the run of failed marks that the running slot's verdict has met.
type markFailures struct {
	since clock.Instant
	span  time.Duration
}

// noteMarks passes on how the marks of a task ended, and remembers it.
func (a *Agent) noteMarks(outcome error) error {
	now, err := a.Device.Clock.Now()
	switch {
	case err != nil || errors.Is(outcome, rauc.ErrBusy):
	case outcome == nil:
		a.markFailures = markFailures{}
	case a.markFailures.since.Boot != now.Boot:
		a.markFailures = markFailures{since: now}
	default:
		a.markFailures.span = now.AtLeastSince(a.markFailures.since)
	}
	return outcome
}
