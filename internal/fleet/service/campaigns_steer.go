package service

import (
	"cmp"
	"context"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// onCampaign runs an operator's change on a clone of a campaign. None is allowed
// in a freeze: even a cancel would hide evidence of what the database has lost.
func onCampaign[Result any](ctx context.Context, s *core, by fleet.Operator, name string, do func(*change, *rollout.Campaign) (Result, error)) (Result, error) {
	return writeAs(ctx, s, by, fleet.Operate, func(c *change) (result Result, err error) {
		campaign, err := c.campaignNamed(name)
		if err := cmp.Or(err, c.state.CheckNotFrozen()); err != nil {
			return result, err
		}
		return do(c, campaign.Clone())
	})
}

// steer saves and audits a change of state or of the open wave. Repeating one changes nothing.
func (s Campaigns) steer(ctx context.Context, by fleet.Operator, name, action string, do func(*change, *rollout.Campaign) error) (fleet.Campaign, error) {
	return onCampaign(ctx, s.core, by, name, func(c *change, next *rollout.Campaign) (fleet.Campaign, error) {
		last := c.state.Campaign(next.ID)
		if err := do(c, next); err != nil {
			return fleet.Campaign{}, err
		}
		if next.State != last.State || next.OpenWave() != last.OpenWave() {
			c.putCampaign(next)
			c.audit(action, next.Spec.Name, "it was %s, with wave %d of %d open", last.State, last.OpenWave(), len(last.Waves))
		}
		return c.settledCampaign(next.ID)
	})
}

// Pause stops giving out the campaign's intent. Devices that have heard it go on.
func (s Campaigns) Pause(ctx context.Context, by fleet.Operator, name string) (fleet.Campaign, error) {
	return s.steer(ctx, by, name, "campaign.pause", func(_ *change, next *rollout.Campaign) error { return next.Pause("paused by " + by.Name) })
}

// Resume goes on after a pause or a halt.
func (s Campaigns) Resume(ctx context.Context, by fleet.Operator, name string) (fleet.Campaign, error) {
	return s.steer(ctx, by, name, "campaign.resume", func(c *change, next *rollout.Campaign) error {
		tallies, err := c.tx.Tallies(next.ID)
		if err != nil {
			return err
		}
		return next.Resume(tallies[next.ID])
	})
}

// Advance opens the next wave without waiting for the quorum.
func (s Campaigns) Advance(ctx context.Context, by fleet.Operator, name string) (fleet.Campaign, error) {
	return s.steer(ctx, by, name, "campaign.advance", func(c *change, next *rollout.Campaign) error { return next.Advance(c.now) })
}

// Cancel gives the campaign's tombstone to all its devices, or to some.
func (s Campaigns) Cancel(ctx context.Context, by fleet.Operator, name string, subset fleet.Subset) (fleet.Campaign, error) {
	return s.steer(ctx, by, name, "campaign.cancel", func(c *change, next *rollout.Campaign) error {
		if len(subset.Devices) == 0 {
			next.Cancel(by.Name)
			return nil
		}
		return c.eachNamed(next, subset.Devices, func(r *store.Record) error {
			isNew, err := c.state.CancelMember(r.Device, r.Members, next)
			if isNew {
				c.note(r, "device.cancel", "campaign %s is cancelled for this device", next.Spec.Name)
			}
			return err
		})
	})
}

// Recall ends the campaign, and starts one that gives each of its devices the bundle
// that it ran before. It returns the campaign that was named, whose RecalledBy is the new one.
func (s Campaigns) Recall(ctx context.Context, by fleet.Operator, name string, request fleet.RecallRequest) (fleet.Campaign, error) {
	return onCampaign(ctx, s.core, by, name, func(c *change, recalled *rollout.Campaign) (none fleet.Campaign, err error) {
		var fallback rollout.Bundle
		if request.Fallback != "" {
			if fallback, err = c.bundleNamed(string(request.Fallback)); err != nil {
				return none, err
			}
		}
		if recalled.RecalledBy != 0 {
			err = c.state.CheckRepeatedRecall(recalled, fallback.SHA256)
		} else {
			err = c.recall(recalled, fallback.SHA256)
		}
		if err != nil {
			return none, err
		}
		return c.settledCampaign(recalled.ID)
	})
}

func (c *change) recall(recalled *rollout.Campaign, fallback digest.SHA256) error {
	recall, err := c.state.Recall(recalled, fallback, c.by, c.now)
	if err != nil {
		return err
	}
	c.putCampaign(recalled)
	c.putCampaign(recall)
	c.audit("campaign.recall", recalled.Spec.Name, "by campaign %s, generation %d", recall.Spec.Name, recall.Final().Generation)
	stranded := map[statement.DeviceID]bool{}
	for _, group := range c.state.RecallScope(recalled) {
		if err := c.eachMember(group, func(r *store.Record) {
			if r.Rematch = true; c.state.Stranded(r.Device, r.Member(), recall) {
				stranded[r.ID] = true
			}
		}); err != nil {
			return err
		}
	}
	c.putCampaign(c.state.WithRecallGaps(recalled, len(stranded)))
	return nil
}

// Approve approves the campaign for some devices, or for all that it has and will have.
func (s Campaigns) Approve(ctx context.Context, by fleet.Operator, name string, subset fleet.Subset) (fleet.Affected, error) {
	return onCampaign(ctx, s.core, by, name, func(c *change, next *rollout.Campaign) (approved fleet.Affected, err error) {
		if err := next.CheckApprovable(); err != nil || next.Approved {
			return approved, err
		}
		if len(subset.Devices) == 0 {
			next.Approved = true
			c.putCampaign(next)
			c.audit("campaign.approve", next.Spec.Name, "for all its devices")
			shown, err := c.campaign(next.ID)
			return fleet.Affected{Devices: shown.Total.Pending + shown.Total.Underway}, err
		}
		err = c.eachNamed(next, subset.Devices, func(r *store.Record) error {
			isNew, err := next.ApproveMember(r.Device, r.Members[next.ID])
			if isNew {
				approved.Devices++
				c.note(r, "device.approve", "campaign %s is approved for this device", next.Spec.Name)
			}
			return err
		})
		return approved, err
	})
}

// Retry allows one more attempt to some devices, or to all that have failed.
func (s Campaigns) Retry(ctx context.Context, by fleet.Operator, name string, subset fleet.Subset) (fleet.Affected, error) {
	return onCampaign(ctx, s.core, by, name, func(c *change, campaign *rollout.Campaign) (retried fleet.Affected, err error) {
		if err := campaign.CheckLive("retried"); err != nil {
			return retried, err
		}
		retry := func(r *store.Record) error {
			isNew, err := c.state.RetryMember(r.Device, r.Members[campaign.ID])
			if isNew {
				retried.Devices++
				c.note(r, "device.retry", "campaign %s may make one more attempt", campaign.Spec.Name)
			}
			return err
		}
		if len(subset.Devices) > 0 {
			err = c.eachNamed(campaign, subset.Devices, retry)
		} else {
			failed := rollout.MemberGroup{Campaign: campaign.ID, Progress: []rollout.Progress{rollout.Failed}}
			err = c.eachMember(failed, func(r *store.Record) { _ = retry(r) }) // Nobody asked for one that cannot be retried.
		}
		return retried, err
	})
}
