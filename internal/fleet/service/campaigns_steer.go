package service

import (
	"cmp"
	"context"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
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

// steer saves and audits a change of state or of the open wave.
func (s Campaigns) steer(ctx context.Context, by fleet.Operator, name, action string, do func(*change, *rollout.Campaign, rollout.Tallies) error) (fleet.Campaign, error) {
	return onCampaign(ctx, s.core, by, name, func(c *change, next *rollout.Campaign) (none fleet.Campaign, err error) {
		last := c.state.Campaign(next.ID)
		tallies, err := c.tx.Tallies(next.ID)
		if err != nil {
			return none, err
		}
		if err := do(c, next, tallies[next.ID]); err != nil {
			return none, err
		}
		moved := next.State != last.State || next.OpenWave() != last.OpenWave()
		if moved || next.Stops != last.Stops {
			c.putCampaign(next)
		}
		if moved {
			c.audit(action, next.Spec.Name, "it was %s, with wave %d of %d open and %d failed", last.State, last.OpenWave(), len(last.Waves), tallies[next.ID].Total().Failures())
		}
		return c.settledCampaign(next.ID)
	})
}

// Pause holds the campaign's devices where they are.
func (s Campaigns) Pause(ctx context.Context, by fleet.Operator, name string) (fleet.Campaign, error) {
	return s.steer(ctx, by, name, "campaign.pause", func(_ *change, next *rollout.Campaign, tallies rollout.Tallies) error {
		return next.Pause("paused by "+by.Name, tallies)
	})
}

// Resume goes on after a pause or a halt.
func (s Campaigns) Resume(ctx context.Context, by fleet.Operator, name string, request fleet.ResumeRequest) (fleet.Campaign, error) {
	return s.steer(ctx, by, name, "campaign.resume", func(_ *change, next *rollout.Campaign, tallies rollout.Tallies) error {
		return next.Resume(request.Failures, tallies)
	})
}

// Advance opens the next wave without waiting for the quorum.
func (s Campaigns) Advance(ctx context.Context, by fleet.Operator, name string, request fleet.AdvanceRequest) (fleet.Campaign, error) {
	return s.steer(ctx, by, name, "campaign.advance", func(c *change, next *rollout.Campaign, tallies rollout.Tallies) error {
		return next.Advance(request.Wave, tallies, by.Name, c.now)
	})
}

// Cancel takes the campaign back from all its devices, or from some.
func (s Campaigns) Cancel(ctx context.Context, by fleet.Operator, name string, subset fleet.Subset) (fleet.Campaign, error) {
	return s.stop(ctx, by, func(c *change) (rollout.ID, error) {
		last, err := c.campaignNamed(name)
		if err := cmp.Or(err, c.state.CheckNotFrozen()); err != nil {
			return 0, err
		}
		if next := last.Clone(); len(subset.Devices) == 0 && !last.State.Ended() {
			next.Cancel(by.Name)
			c.putCampaign(next)
			c.audit("campaign.cancel", last.Spec.Name, "it was %s, with wave %d of %d open", last.State, last.OpenWave(), len(last.Waves))
		}
		return last.ID, c.eachNamed(last, subset.Devices, func(r *store.Record) error {
			isNew, err := c.state.CancelMember(r.Device, last)
			if isNew {
				c.note(r, "device.cancel", "campaign %s is cancelled for this device", last.Spec.Name)
			}
			return err
		})
	})
}

// Approve approves the campaign for some devices, or for all that it has and will have.
func (s Campaigns) Approve(ctx context.Context, by fleet.Operator, name string, subset fleet.Subset) (fleet.Affected, error) {
	return onCampaign(ctx, s.core, by, name, func(c *change, next *rollout.Campaign) (approved fleet.Affected, err error) {
		if err := next.CheckApprovable(); err != nil || next.Approved {
			return approved, err
		}
		if len(subset.Devices) == 0 {
			next.Approved, next.ApprovedBy = true, by.Name
			c.putCampaign(next)
			c.audit("campaign.approve", next.Spec.Name, "for all its devices")
			shown, err := c.campaign(next.ID)
			return fleet.Affected{Devices: shown.Total.Pending + shown.Total.Underway}, err
		}
		err = c.eachNamed(next, subset.Devices, func(r *store.Record) error {
			isNew, err := next.ApproveMember(r.Device, by.Name)
			if isNew {
				approved.Devices++
				c.note(r, "device.approve", "campaign %s is approved for this device", next.Spec.Name)
			}
			return err
		})
		return approved, err
	})
}

// Retry allows one more attempt to some devices or, a batch at a time, to all that have failed.
func (s Campaigns) Retry(ctx context.Context, by fleet.Operator, name string, subset fleet.Subset) (retried fleet.Affected, err error) {
	for after, more := statement.DeviceID(""), true; more && err == nil; {
		_, err = onCampaign(ctx, s.core, by, name, func(c *change, campaign *rollout.Campaign) (none struct{}, err error) {
			if err := campaign.CheckLive("retried"); err != nil {
				return none, err
			}
			named, ids := len(subset.Devices) > 0, subset.Devices
			if !named {
				failed, err := c.tx.Members(store.MemberFilter{Campaign: campaign.ID, Progress: []rollout.Progress{rollout.Failed}}, after, jobBatch)
				if err != nil {
					return none, err
				}
				ids = devicesOf(failed)
			}
			if more = !named && len(ids) == jobBatch; more {
				after = ids[len(ids)-1]
			}
			tallies, err := c.tx.Tallies(campaign.ID)
			if err != nil {
				return none, err
			}
			room := campaign.Room(tallies[campaign.ID])
			return none, c.eachNamed(campaign, ids, func(r *store.Record) error {
				isNew, err := c.state.RetryMember(r.Device, campaign, room, c.now)
				if isNew {
					retried.Devices, room = retried.Devices+1, room-1
					c.note(r, "device.retry", "campaign %s may make one more attempt", campaign.Spec.Name)
				}
				if !named {
					return nil // Nobody asked for one that cannot be retried.
				}
				return err
			})
		})
	}
	return retried, err
}
