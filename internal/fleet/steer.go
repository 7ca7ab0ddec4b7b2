package fleet

import (
	"context"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// steering runs an operator's change on a clone of a campaign. None is allowed
// in a freeze: even a cancel would hide evidence of what the database has lost.
func steering[Result any](ctx context.Context, s *Service, by Operator, name string, do func(*change, *rollout.Campaign) (Result, error)) (Result, error) {
	return act(ctx, s, by, Operate, func(c *change) (result Result, err error) {
		campaign, err := c.campaignNamed(name)
		if err == nil {
			err = c.world.CheckNotFrozen()
		}
		if err != nil {
			return result, err
		}
		return do(c, campaign.Clone())
	})
}

// steer saves and audits a change of state or of the open wave. Repeating one changes nothing.
func (s *Service) steer(ctx context.Context, by Operator, name, action string, do func(*change, *rollout.Campaign) error) (Campaign, error) {
	return steering(ctx, s, by, name, func(c *change, next *rollout.Campaign) (Campaign, error) {
		last := c.world.Campaign(next.ID)
		if err := do(c, next); err != nil {
			return Campaign{}, err
		}
		if next.State != last.State || next.OpenWave() != last.OpenWave() {
			c.putCampaign(next)
			c.audit(action, next.Spec.Name, "it was %s, with wave %d of %d open", last.State, last.OpenWave(), len(last.Waves))
		}
		c.settle()
		return c.campaign(next.ID), nil
	})
}

// Pause stops giving out the campaign's intent. Devices that have heard it go on.
func (s *Service) Pause(ctx context.Context, by Operator, name string) (Campaign, error) {
	return s.steer(ctx, by, name, "campaign.pause", func(_ *change, next *rollout.Campaign) error { return next.Pause("paused by " + by.Name) })
}

// Resume goes on after a pause or a halt.
func (s *Service) Resume(ctx context.Context, by Operator, name string) (Campaign, error) {
	return s.steer(ctx, by, name, "campaign.resume", func(c *change, next *rollout.Campaign) error { return next.Resume(c.tx.Tallies(next.ID)[next.ID]) })
}

// Advance opens the next wave without waiting for the quorum.
func (s *Service) Advance(ctx context.Context, by Operator, name string) (Campaign, error) {
	return s.steer(ctx, by, name, "campaign.advance", func(c *change, next *rollout.Campaign) error { return next.Advance(c.now) })
}

// Cancel gives the campaign's tombstone to all its devices, or to some.
func (s *Service) Cancel(ctx context.Context, by Operator, name string, subset Subset) (Campaign, error) {
	return s.steer(ctx, by, name, "campaign.cancel", func(c *change, next *rollout.Campaign) error {
		if len(subset.Devices) == 0 {
			next.Cancel(by.Name)
			return nil
		}
		return c.eachNamed(next, subset, func(r *store.Record) error {
			cancelled, err := c.world.CancelMember(r.Device, r.Members, next)
			if cancelled {
				c.note(r, "device.cancel", "campaign %s is cancelled for this device", next.Spec.Name)
			}
			return err
		})
	})
}

// eachNamed visits devices that must all be in the campaign.
func (c *change) eachNamed(campaign *rollout.Campaign, subset Subset, visit func(*store.Record) error) error {
	if len(subset.Devices) > recordsAtOnce {
		return reason.BadRequest.Because("%d devices are more than the limit of %d", len(subset.Devices), recordsAtOnce)
	}
	c.load(subset.Devices...)
	for _, id := range slices.Compact(slices.Sorted(slices.Values(subset.Devices))) {
		r, err := c.record(id)
		if err != nil {
			return err
		}
		if c.tx.LoadMembers([]rollout.ID{campaign.ID}, r); r.Members[campaign.ID].Campaign == 0 {
			return reason.NotFound.Because("device %s is not in campaign %s", id, campaign.Spec.Name)
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

// Recall ends the campaign, and starts one that gives each of its devices the bundle
// that it ran before. It returns the campaign that was named, whose RecalledBy is the new one.
func (s *Service) Recall(ctx context.Context, by Operator, name string, request RecallRequest) (Campaign, error) {
	return steering(ctx, s, by, name, func(c *change, recalled *rollout.Campaign) (Campaign, error) {
		if request.Fallback != "" {
			fallback, err := c.bundleNamed(string(request.Fallback))
			if err != nil {
				return Campaign{}, err
			}
			request.Fallback = fallback.SHA256
		}
		if recalled.RecalledBy != 0 {
			if err := c.world.CheckRepeatedRecall(recalled, request.Fallback); err != nil {
				return Campaign{}, err
			}
			return c.campaign(recalled.ID), nil
		}
		recall, err := c.world.Recall(recalled, request.Fallback, by.Name, c.now)
		if err != nil {
			return Campaign{}, err
		}
		c.putCampaign(recalled)
		c.putCampaign(recall)
		c.audit("campaign.recall", recalled.Spec.Name, "by campaign %s, generation %d", recall.Spec.Name, recall.Final().Generation)
		stranded := map[statement.DeviceID]bool{}
		rematch := func(r *store.Record) {
			if r.Rematch = true; c.world.Stranded(r.Device, r.Member(), recall) {
				stranded[r.ID] = true
			}
		}
		for _, group := range c.world.RecallScope(recalled) {
			c.eachMember(group.Campaign, group.Progress, rematch)
		}
		c.putCampaign(c.world.WithRecallGaps(recalled, len(stranded)))
		c.settle()
		return c.campaign(recalled.ID), nil
	})
}

// Approve approves the campaign for some devices, or for all that it has and will have.
func (s *Service) Approve(ctx context.Context, by Operator, name string, subset Subset) (Affected, error) {
	return steering(ctx, s, by, name, func(c *change, next *rollout.Campaign) (approved Affected, err error) {
		switch err := next.CheckApprovable(); {
		case err != nil:
			return approved, err
		case next.Approved:
			return approved, nil
		case len(subset.Devices) == 0:
			next.Approved = true
			c.putCampaign(next)
			c.audit("campaign.approve", next.Spec.Name, "for all its devices")
			total := c.campaign(next.ID).Total
			return Affected{total.Pending + total.Underway}, nil
		}
		err = c.eachNamed(next, subset, func(r *store.Record) error {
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
func (s *Service) Retry(ctx context.Context, by Operator, name string, subset Subset) (Affected, error) {
	return steering(ctx, s, by, name, func(c *change, campaign *rollout.Campaign) (retried Affected, err error) {
		if err := campaign.CheckLive("retried"); err != nil {
			return retried, err
		}
		retry := func(r *store.Record) error {
			isNew, err := c.world.RetryMember(r.Device, r.Members[campaign.ID])
			if isNew {
				retried.Devices++
				c.note(r, "device.retry", "campaign %s may make one more attempt", campaign.Spec.Name)
			}
			return err
		}
		if len(subset.Devices) == 0 {
			c.eachMember(campaign.ID, []rollout.Progress{rollout.Failed}, func(r *store.Record) { _ = retry(r) })
			return retried, nil
		}
		err = c.eachNamed(campaign, subset, retry)
		return retried, err
	})
}
