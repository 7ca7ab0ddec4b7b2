package fleet

import (
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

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
			target := r.Members[next.ID]
			switch {
			case target.Cancelled || next.State.Ended():
				return nil
			case target.Released && r.Campaign > next.ID:
				return reason.WrongState.Because("campaign %s has taken over device %s", c.world.Campaign(r.Campaign).Spec.Name, r.ID).Then("cancel that one for the device")
			case !target.Released:
				target.Progress = rollout.Dropped
			}
			target.Cancelled = true
			r.Members[next.ID] = target
			c.note(r, "device.cancel", "campaign %s is cancelled for this device", next.Spec.Name)
			return nil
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
		if earlier := c.world.Campaign(recalled.RecalledBy); earlier != nil {
			if request.Fallback != "" && request.Fallback != earlier.Fallback {
				return Campaign{}, reason.WrongState.Because("campaign %s is already recalled, without this fallback", recalled.Spec.Name).
					Then("create a campaign for the devices that still run its bundle")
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
		c.eachMember(recalled.ID, append(rollout.Failures(), rollout.Verifying, rollout.Succeeded), rematch)
		// An earlier recall may have given the bundle to devices that were never in the campaign.
		for _, earlier := range c.world.Campaigns {
			if _, gave := earlier.Artifacts[recalled.Spec.Bundle]; gave && earlier.Kind == rollout.KindRecall {
				c.eachMember(earlier.ID, rollout.Progresses(), rematch)
			}
		}
		recalled = recalled.Clone()
		if len(stranded) > 0 {
			recalled.Cause += fmt.Sprintf("; the recall left %s on the bundle, for want of a previous one", english.Plural(len(stranded), "device", ""))
		}
		for _, newer := range c.world.Campaigns[recalled.ID:] {
			if !newer.State.Ended() && newer.OpenWave() < len(newer.Waves) {
				recalled.Cause += fmt.Sprintf("; recalled devices that wait for a wave of %s will not get it, and need a new campaign", newer.Spec.Name)
			}
		}
		c.putCampaign(recalled)
		c.settle()
		return c.campaign(recalled.ID), nil
	})
}

// Approve approves the campaign for some devices, or for all that it has and will have.
func (s *Service) Approve(ctx context.Context, by Operator, name string, subset Subset) (Affected, error) {
	return steering(ctx, s, by, name, func(c *change, next *rollout.Campaign) (approved Affected, err error) {
		switch err := next.CheckLive("approved"); {
		case err != nil:
			return approved, err
		case !next.Spec.Approval:
			return approved, reason.WrongState.Because("campaign %s asks for no approval", next.Spec.Name)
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
			if target := r.Members[next.ID]; target.Cancelled || target.Progress == rollout.Dropped {
				return reason.WrongState.Because("device %s has left campaign %s", r.ID, next.Spec.Name).Then("leave it out, or create a new campaign for it")
			}
			if !slices.Contains(r.Commands.Approvals, next.ID) {
				r.Commands.Approvals = append(r.Commands.Approvals, next.ID)
				approved.Devices++
				c.note(r, "device.approve", "campaign %s is approved for this device", next.Spec.Name)
			}
			return nil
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
		retry := func(r *store.Record) bool {
			ordered := r.Commands.Retry == campaign.ID && r.Commands.RetryIn == c.world.Trust.Epoch
			if !ordered && c.world.Retry(r.Device, r.Members[campaign.ID]) {
				ordered = true
				retried.Devices++
				c.note(r, "device.retry", "campaign %s may make one more attempt", campaign.Spec.Name)
			}
			return ordered
		}
		if len(subset.Devices) == 0 {
			c.eachMember(campaign.ID, []rollout.Progress{rollout.Failed}, func(r *store.Record) { retry(r) })
			return retried, nil
		}
		err = c.eachNamed(campaign, subset, func(r *store.Record) error {
			if !retry(r) {
				return reason.WrongState.Because("device %s is %s in campaign %s, and has no failed attempt there to retry", r.ID, r.Members[campaign.ID].Progress, campaign.Spec.Name)
			}
			return nil
		})
		return retried, err
	})
}
