package service

import (
	"cmp"
	"context"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const sampleSize = 20

// Create starts a campaign. Asking again with the same name and settings returns the first.
func (s Campaigns) Create(ctx context.Context, by fleet.Operator, asked fleet.Spec) (fleet.Campaign, error) {
	return writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (none fleet.Campaign, err error) {
		spec, err := c.normalise(asked)
		if err != nil {
			return none, err
		}
		if earlier := c.state.CampaignNamed(spec.Name); earlier != nil {
			if !earlier.Spec.Same(spec) {
				return none, reason.NameTaken.Because("campaign %s exists with other settings", spec.Name)
			}
			return c.campaign(earlier.ID)
		}
		if err := c.state.CheckNotFrozen(); err != nil {
			return none, err
		}
		p, err := c.propose(spec, by.Name)
		if err != nil {
			return none, err
		}
		if err := c.tx.AddMembers(p.Campaign.ID, p.Waves); err != nil {
			return none, err
		}
		c.putCampaign(p.Campaign)
		c.audit("campaign.create", spec.Name, "bundle %s as generation %d, for %d devices that meet: %s",
			spec.Bundle.Short(), p.Campaign.Final().Generation, len(p.Candidates), spec.Selector)
		return c.settledCampaign(p.Campaign.ID)
	})
}

// Preview says whom Create would reach now, and changes nothing.
func (s Campaigns) Preview(ctx context.Context, by fleet.Operator, asked fleet.Spec) (fleet.Preview, error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (fleet.Preview, error) {
		spec, err := v.normalise(asked)
		if err != nil {
			return fleet.Preview{}, err
		}
		p, err := v.propose(spec, by.Name)
		if err != nil {
			return fleet.Preview{}, err
		}
		preview := fleet.Preview{
			Spec: apiSpec(spec), Devices: len(p.Candidates), Versions: countVersions(p.Candidates), Warnings: v.state.Warnings(p, v.now),
			Waves: convertAll(p.Waves, func(wave []statement.DeviceID) int { return len(wave) }),
		}
		if len(p.Waves) > 0 {
			preview.Sample = p.Waves[0][:min(len(p.Waves[0]), sampleSize)]
		}
		return preview, nil
	})
}

// normalise also turns the names of bundles into digests.
func (v view) normalise(asked fleet.Spec) (rollout.Spec, error) {
	spec := storedSpec(asked)
	named := []*digest.SHA256{&spec.Bundle}
	for i := range spec.Via {
		named = append(named, &spec.Via[i].Bundle)
	}
	for _, name := range named {
		bundle, err := v.bundleNamed(string(*name))
		if err != nil {
			return spec, err
		}
		*name = bundle.SHA256
	}
	return spec.Normalise()
}

func (v view) propose(spec rollout.Spec, by string) (rollout.Proposal, error) {
	audience, err := v.state.Audience(spec)
	if err != nil {
		return rollout.Proposal{}, err
	}
	candidates, err := v.tx.Candidates(audience)
	if err != nil {
		return rollout.Proposal{}, err
	}
	return v.state.Propose(spec, candidates, by, v.now)
}

func countVersions(candidates []rollout.Candidate) (counts []fleet.VersionCount) {
	byVersion := map[string]int{}
	for _, candidate := range candidates {
		byVersion[candidate.Version]++
	}
	for version, devices := range byVersion {
		counts = append(counts, fleet.VersionCount{Version: version, Devices: devices})
	}
	slices.SortFunc(counts, func(a, b fleet.VersionCount) int {
		return cmp.Or(cmp.Compare(b.Devices, a.Devices), cmp.Compare(a.Version, b.Version))
	})
	return counts
}
