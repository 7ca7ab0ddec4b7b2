package service

import (
	"cmp"
	"context"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

// onCampaign runs an operator's change on a clone of a campaign. None is allowed
// in a freeze: even a cancel would hide evidence of what the database has lost.
func onCampaign[Result any](ctx context.Context, s *core, by fleet.Operator, needs fleet.Access, name string, do func(*change, *rollout.Campaign) (Result, error)) (Result, error) {
	return writeAs(ctx, s, by, needs, func(c *change) (result Result, err error) {
		campaign, err := c.campaignNamed(name)
		if err := cmp.Or(err, c.state.CheckNotFrozen()); err != nil {
			return result, err
		}
		return do(c, campaign.Clone())
	})
}

// steer saves and audits a change of state or of the open wave.
func (s Campaigns) steer(ctx context.Context, by fleet.Operator, name, action string, seen fleet.Seen, do func(*change, *rollout.Campaign, rollout.Tallies) error) (fleet.Campaign, error) {
	return onCampaign(ctx, s.core, by, operateInScope, name, func(c *change, next *rollout.Campaign) (none fleet.Campaign, err error) {
		last := c.state.Campaign(next.ID)
		tallies, err := c.tx.Tallies(next.ID)
		if err != nil {
			return none, err
		}
		if err := next.CheckSeen(rollout.Seen(seen), tallies[next.ID]); err != nil {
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

// Pause holds the campaign's devices where they are, whatever its state.
func (s Campaigns) Pause(ctx context.Context, by fleet.Operator, name string, seen fleet.Seen) (fleet.Campaign, error) {
	return s.steer(ctx, by, name, "campaign.pause", seen, func(_ *change, next *rollout.Campaign, tallies rollout.Tallies) error {
		return next.Pause(rollout.PausedBy+by.Name, tallies)
	})
}

// Resume goes on after a pause or a halt.
func (s Campaigns) Resume(ctx context.Context, by fleet.Operator, name string, request fleet.ResumeRequest) (fleet.Campaign, error) {
	return s.steer(ctx, by, name, "campaign.resume", request.Seen, func(_ *change, next *rollout.Campaign, tallies rollout.Tallies) error {
		err := next.Resume(request.Failures, tallies)
		next.LastAct = "resumed by " + by.Name
		return err
	})
}

// Advance opens the next wave without waiting for the quorum.
func (s Campaigns) Advance(ctx context.Context, by fleet.Operator, name string, request fleet.AdvanceRequest) (fleet.Campaign, error) {
	return s.steer(ctx, by, name, "campaign.advance", request.Seen, func(c *change, next *rollout.Campaign, tallies rollout.Tallies) error {
		return next.Advance(request.Wave, tallies, by.Name, c.now)
	})
}

// checkSeen gives one of the campaign's checks its tallies, which it reads only if something is named.
func (c *change) checkSeen(id rollout.ID, seen fleet.Seen, check func(rollout.Seen, rollout.Tallies) error) error {
	if !rollout.Seen(seen).IsNamed() {
		return nil
	}
	tallies, err := c.tx.Tallies(id)
	return cmp.Or(err, check(rollout.Seen(seen), tallies[id]))
}

// repeated is the refusal of an action that changed nothing. One that names nothing is not refused.
func repeated(seen fleet.Seen, unchanged string) error {
	if unchanged == "" || !rollout.Seen(seen).IsNamed() {
		return nil
	}
	return reason.Stale.Because("%s", unchanged)
}

// remember keeps an act of this change's operator with the device.
func (c *change) remember(r *store.Record, act rollout.Act) {
	act.By, act.At = c.by, c.now
	r.Remember(act)
}

// Cancel takes the campaign back from all its devices, or from some.
func (s Campaigns) Cancel(ctx context.Context, by fleet.Operator, name string, subset fleet.Subset) (fleet.Campaign, error) {
	return s.stop(ctx, by, operateInScope, func(c *change) (rollout.ID, error) {
		last, err := c.campaignNamed(name)
		if err := cmp.Or(err, c.state.CheckNotFrozen()); err != nil {
			return 0, err
		}
		if err := c.checkSeen(last.ID, subset.Seen, last.CheckSeenToEnd); err != nil {
			return 0, err
		}
		if next := last.Clone(); len(subset.Devices) == 0 && !last.State.Ended() {
			next.Cancel(by.Name)
			c.putCampaign(next)
			c.audit("campaign.cancel", last.Spec.Name, "it was %s, with wave %d of %d open", last.State, last.OpenWave(), len(last.Waves))
		}
		return last.ID, c.eachNamed(last, subset.Devices, func(r *store.Record) error {
			isNew, err := c.state.CancelMember(r.Device, last)
			if !isNew {
				return cmp.Or(err, repeated(subset.Seen, last.WhoCancelled(r.Device)))
			}
			c.remember(r, rollout.Act{Deed: rollout.DeedTakenOut, Campaign: last.ID})
			c.note(r, "device.cancel", "the device is taken out of campaign %s", last.Spec.Name)
			return nil
		})
	})
}

// Approve approves the campaign for some devices, or for all that it has and will have.
func (s Campaigns) Approve(ctx context.Context, by fleet.Operator, name string, subset fleet.Subset) (fleet.Affected, error) {
	return onCampaign(ctx, s.core, by, operateInScope, name, func(c *change, next *rollout.Campaign) (approved fleet.Affected, err error) {
		if next.Approved && !next.State.Ended() {
			approved.Unchanged = next.WhoApproved(nil)
			return approved, repeated(subset.Seen, approved.Unchanged)
		}
		if err := cmp.Or(c.checkSeen(next.ID, subset.Seen, next.CheckSeen), next.CheckApprovable()); err != nil {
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
				c.note(r, "device.approve", "campaign %s is approved for this device", next.Spec.Name)
			}
			countReached(&approved, isNew, next.WhoApproved(r.Device))
			return err
		})
		return approved, cmp.Or(err, repeated(subset.Seen, approved.Unchanged))
	})
}

// countReached adds a device to what an action reached, or else keeps why it has reached none so far.
func countReached(affected *fleet.Affected, isNew bool, unchanged string) {
	if isNew {
		affected.Devices, affected.Unchanged = affected.Devices+1, ""
	} else if affected.Devices == 0 {
		affected.Unchanged = unchanged
	}
}
