package service

import (
	"cmp"
	"context"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
)

// WaiveBudget lets a campaign's devices, or some of them, fetch its bundles whatever their limits on data.
func (s Campaigns) WaiveBudget(ctx context.Context, by fleet.Operator, name string, subset fleet.Subset) (fleet.Affected, error) {
	return onCampaign(ctx, s.core, by, operateInScope, name, func(c *change, next *rollout.Campaign) (waived fleet.Affected, err error) {
		if err := cmp.Or(c.checkSeen(next.ID, subset.Seen, next.CheckSeen), next.CheckLive("given a waiver")); err != nil {
			return waived, err
		}
		if next.BudgetWaivedBy != "" {
			waived.Unchanged = next.WhoWaived(nil)
			return waived, repeated(subset.Seen, waived.Unchanged)
		}
		if len(subset.Devices) == 0 {
			next.BudgetWaivedBy = by.Name
			c.putCampaign(next)
			c.audit("campaign.waive-budget", next.Spec.Name, "for all its devices")
			shown, err := c.campaign(next.ID)
			return fleet.Affected{Devices: shown.Total.Pending + shown.Total.Underway}, err
		}
		err = c.eachNamed(next, subset.Devices, func(r *store.Record) error {
			isNew, err := next.WaiveBudget(r.Device)
			if countReached(&waived, isNew, next.WhoWaived(r.Device)); isNew {
				c.remember(r, rollout.Act{Deed: rollout.DeedWaived, Campaign: next.ID})
				c.note(r, "device.waive-budget", "campaign %s may pass this device's limits on data", next.Spec.Name)
			}
			return err
		})
		return waived, cmp.Or(err, repeated(subset.Seen, waived.Unchanged))
	})
}
