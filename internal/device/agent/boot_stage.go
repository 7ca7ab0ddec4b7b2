package agent

import (
	"cmp"
	"context"

	"pawl/internal/device/campaign"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
)

// runBootStage is the first half of the running slot's check. A new slot also needs sound
// settings, or it might take no further update. No other slot fails for its settings, for
// unusable state or for a precondition that says "later", since it would only run out of tries.
func (a *Agent) runBootStage(ctx context.Context, record *campaign.Record) error {
	if !record.OnTrial() {
		err := a.runStage(ctx, plan.Boot, record)
		a.bootStageWaits = reason.Is(err, reason.EffectLater)
		if a.skippedBootStage = state.IsUnusable(err) || a.bootStageWaits; a.skippedBootStage {
			return nil
		}
		return err
	}
	if fault := cmp.Or(record.ReusedSlotFault(), record.FirstNewFault(a.Config.ImageFaults()), a.Config.MissingPlan()); fault != nil {
		return fault
	}
	return a.runStage(ctx, plan.Boot, record)
}

// noteSkippedBootStage saves, with the check's result, that its first half is still to do.
func (a *Agent) noteSkippedBootStage(record *campaign.Record) {
	boot := &record.Observed.Boot
	boot.BootStageOwed = boot.BootStageOwed || a.skippedBootStage
}

func (a *Agent) makeUpBootStage(ctx context.Context, record *campaign.Record, step campaign.Step) error {
	failure := a.runStage(ctx, plan.Boot, record)
	if err := a.recordResult(&a.bootStage, step, reason.StageWaiting, "the boot stage", failure); err != nil || failure != nil {
		return err
	}
	a.skippedBootStage = false
	return a.update(ctx, func(record *campaign.Record, _ clock.Instant) []reason.Entry {
		record.Observed.Boot.BootStageOwed = false
		return nil
	})
}
