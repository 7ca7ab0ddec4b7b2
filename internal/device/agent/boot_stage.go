package agent

import (
	"cmp"
	"context"

	"pawl/internal/device/campaign"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/state"
)

// runBootStage is the first half of the running slot's check. A new slot also needs sound
// settings, or it might take no further update. No other slot fails for its settings or
// for unusable state, since it would only run out of tries.
func (a *Agent) runBootStage(ctx context.Context, record *campaign.Record) error {
	if !record.OnTrial() {
		if err := a.runStage(ctx, plan.Boot, record); !state.IsUnusable(err) {
			return err
		}
		return nil
	}
	if fault := cmp.Or(record.FirstNewFault(a.Config.Faults()), a.Config.MissingPlan()); fault != nil {
		return fault
	}
	return a.runStage(ctx, plan.Boot, record)
}
