package service

import (
	"cmp"
	"context"
	"slices"
	"sort"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

// listedAtOnce is how many devices a campaign's start adds in one commit.
const listedAtOnce = 5000

// Create starts a campaign. Asking again with the same name and settings returns the first.
func (s Campaigns) Create(ctx context.Context, by fleet.Operator, asked fleet.Spec) (fleet.Campaign, error) {
	// The devices are read and dealt before the turn to write, which a stop may be waiting for.
	p, err := readAs(ctx, s.core, by, operateInScope, func(v view) (p rollout.Proposal, err error) {
		planned, exists, err := v.planOnce(asked)
		if err != nil || exists {
			return rollout.Proposal{Campaign: planned}, err
		}
		if p, err = v.propose(planned, asked.Preview); err != nil || asked.Preview == "" {
			return p, err
		}
		return p, p.CheckPreview(asked.Preview)
	})
	if err != nil {
		return fleet.Campaign{}, err
	}
	listing := false
	id, err := writeAs(ctx, s.core, by, operateInScope, func(c *change) (rollout.ID, error) {
		planned, exists, err := c.planOnce(asked)
		if err != nil || exists {
			return cmp.Or(planned, new(rollout.Campaign)).ID, err
		}
		listing, err = c.start(planned, p, asked.Preview)
		return planned.ID, err
	})
	if err == nil && listing {
		err = s.finishStart(context.WithoutCancel(ctx), id, p.Candidates)
	}
	if err != nil {
		return fleet.Campaign{}, err
	}
	return readAs(ctx, s.core, by, readInScope, func(v view) (fleet.Campaign, error) { return v.campaignInFull(v.state.Campaign(id)) })
}

// planOnce plans a campaign, or returns the one that has been made of this very request.
func (v view) planOnce(asked fleet.Spec) (c *rollout.Campaign, exists bool, err error) {
	spec, err := v.normalise(asked)
	if err != nil {
		return nil, false, err
	}
	if earlier := v.state.CampaignNamed(spec.Name); earlier != nil {
		if !v.scope.Owns(earlier) || !earlier.Spec.Same(spec) {
			return nil, false, reason.NameTaken.Because("campaign %s exists with other settings", spec.Name)
		}
		return earlier, true, nil
	}
	if err := v.state.CheckNotFrozen(); err != nil {
		return nil, false, err
	}
	c, err = v.plan(spec)
	return c, false, err
}

// start saves a campaign with its first devices, and reports whether more are to be listed.
func (c *change) start(planned *rollout.Campaign, p rollout.Proposal, preview string) (listing bool, err error) {
	sameBundles := func(a, b rollout.Install) bool { return slices.Equal(a.Bundles, b.Bundles) }
	if !slices.EqualFunc(planned.Installs, p.Campaign.Installs, sameBundles) {
		return false, reason.Stale.Because("the fleet's bundles changed while campaign %s was planned", planned.Spec.Name).Then("create it again")
	}
	if planned.Waves = slices.Clone(p.Campaign.Waves); planned.Gate != nil {
		planned.Gate.Downgrades = p.Downgrades()
	}
	c.putCampaign(planned)
	devices := planned.Spec.Selector
	if planned.Spec.Among != "" {
		devices += ", among " + planned.Spec.Among
	}
	c.audit("campaign.create", planned.Spec.Name, "bundle %s as generation %d, for %d devices that meet: %s",
		planned.Final().Bundles[0].SHA256.Short(), planned.Generation, len(p.Candidates), devices)
	return c.list(rollout.Sweep{Campaign: planned.ID, Kind: rollout.SweepStart, Preview: preview}, p.Candidates)
}

// finishStart lists the rest of a campaign's devices. It stops if the campaign is cancelled, or another replica has done it.
func (s *core) finishStart(ctx context.Context, id rollout.ID, candidates []rollout.Candidate) (err error) {
	for listing := true; listing && err == nil; {
		err = s.write(ctx, rollout.ByPolicy, func(c *change) error {
			sweep, found, err := c.sweepOf(id)
			if listing = found && sweep.Kind == rollout.SweepStart; listing && err == nil {
				listing, err = c.list(sweep, candidates)
			}
			return err
		})
	}
	return err
}

// list adds the next batch of a start, and opens the first wave after the last, unless that takes a release.
func (c *change) list(start rollout.Sweep, candidates []rollout.Candidate) (listing bool, err error) {
	campaign := c.state.Campaign(start.Campaign)
	rest := candidates[sort.Search(len(candidates), func(i int) bool { return candidates[i].ID > start.After }):]
	members := make([]rollout.Member, min(len(rest), listedAtOnce))
	for i := range members {
		members[i] = rest[i].Member(campaign.ID)
		members[i].Wave = min(members[i].Wave, len(campaign.Waves)) // A start that is taken up again deals anew.
	}
	if err := c.saveBatch(store.Adding(store.Rows{Members: members})); err != nil {
		return false, err
	}
	if len(members) < len(rest) {
		start.After, start.At = members[len(members)-1].Device, c.now
		return true, c.tx.SaveSweep(start)
	}
	if campaign = campaign.Clone(); campaign.OpenFirstWave(c.now) {
		c.putCampaign(campaign)
		if err := c.sweepIfReplacing(campaign.ID); err != nil {
			return false, err
		}
	}
	return false, c.tx.EndSweep(campaign.ID)
}

// resumeStart takes up a start that its server did not live to finish.
func (s *core) resumeStart(ctx context.Context, start rollout.Sweep) error {
	var (
		p       rollout.Proposal
		refusal error
	)
	if err := s.read(ctx, func(v view) error {
		if p, refusal = v.propose(v.state.Campaign(start.Campaign), start.Preview); reason.Is(refusal, reason.BadDatabase) {
			return refusal
		}
		return nil
	}); err != nil {
		return err
	}
	if refusal == nil {
		return s.finishStart(ctx, start.Campaign, p.Candidates)
	}
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		campaign := c.state.Campaign(start.Campaign).Clone()
		campaign.Cancel("the server, since its start broke off and " + refusal.Error())
		c.putCampaign(campaign)
		c.audit("campaign.cancel", campaign.Spec.Name, "%s", campaign.Cause)
		return nil
	})
}
