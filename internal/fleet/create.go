package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const sampleSize = 20

// proposal is a campaign before it is saved.
type proposal struct {
	campaign  *rollout.Campaign
	prospects []store.Candidate
	waves     [][]statement.DeviceID
}

// normalise also turns the names of bundles into digests.
func (v view) normalise(spec rollout.Spec) (rollout.Spec, error) {
	spec.Via = slices.Clone(spec.Via)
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

func (v view) propose(spec rollout.Spec, by string) (p proposal, err error) {
	audience, err := v.world.Audience(spec)
	if err != nil {
		return p, err
	}
	p.prospects = v.tx.Candidates(audience)
	var known, unseen []statement.DeviceID
	for _, prospect := range p.prospects {
		if prospect.Unseen {
			unseen = append(unseen, prospect.ID)
		} else {
			known = append(known, prospect.ID)
		}
	}
	p.waves = rollout.AssignWavesKnownFirst(spec, known, unseen)
	p.campaign, err = v.world.Plan(spec, len(p.waves), by, v.now)
	return p, err
}

// CreateCampaign starts a campaign. Asking again with the same name and settings returns the first.
func (s *Service) CreateCampaign(ctx context.Context, by Operator, spec rollout.Spec) (Campaign, error) {
	return act(ctx, s, by, Operate, func(c *change) (Campaign, error) {
		spec, err := c.normalise(spec)
		if err != nil {
			return Campaign{}, err
		}
		if earlier := c.world.CampaignNamed(spec.Name); earlier != nil {
			if !earlier.Spec.Same(spec) {
				return Campaign{}, reason.NameTaken.Because("campaign %s exists with other settings", spec.Name)
			}
			return c.campaign(earlier.ID), nil
		}
		if err := c.world.CheckNotFrozen(); err != nil {
			return Campaign{}, err
		}
		p, err := c.propose(spec, by.Name)
		if err != nil {
			return Campaign{}, err
		}
		c.tx.AddMembers(p.campaign.ID, p.waves)
		c.putCampaign(p.campaign)
		c.audit("campaign.create", spec.Name, "bundle %s as generation %d, for %d devices that meet: %s", spec.Bundle.Short(), p.campaign.Final().Generation, len(p.prospects), spec.Selector)
		c.settle()
		return c.campaign(p.campaign.ID), nil
	})
}

// Preview says whom CreateCampaign would reach now, and changes nothing.
func (s *Service) Preview(ctx context.Context, by Operator, spec rollout.Spec) (Preview, error) {
	return look(ctx, s, by, Read, func(v view) (Preview, error) {
		spec, err := v.normalise(spec)
		if err != nil {
			return Preview{}, err
		}
		p, err := v.propose(spec, by.Name)
		if err != nil {
			return Preview{}, err
		}
		preview := Preview{Spec: spec, Devices: len(p.prospects), Warnings: v.warnings(p)}
		for _, wave := range p.waves {
			preview.Waves = append(preview.Waves, len(wave))
		}
		if len(p.waves) > 0 {
			preview.Sample = p.waves[0][:min(len(p.waves[0]), sampleSize)]
		}
		versions := map[string]int{}
		for _, prospect := range p.prospects {
			versions[prospect.Version]++
		}
		for version, devices := range versions {
			preview.Versions = append(preview.Versions, VersionCount{version, devices})
		}
		slices.SortFunc(preview.Versions, func(a, b VersionCount) int {
			return cmp.Or(cmp.Compare(b.Devices, a.Devices), cmp.Compare(a.Version, b.Version))
		})
		return preview, nil
	})
}

func (v view) warnings(p proposal) (warnings []string) {
	warn := func(applies bool, format string, args ...any) {
		if applies {
			warnings = append(warnings, fmt.Sprintf(format, args...))
		}
	}
	spec := p.campaign.Spec
	unseen, stranded, superseded := 0, 0, map[rollout.ID]int{}
	for _, prospect := range p.prospects {
		if prospect.Unseen {
			unseen++
		} else if !p.campaign.Admits(prospect.Version) {
			stranded++
		}
		if c := v.world.Campaign(prospect.Campaign); c != nil && c.State != rollout.Completed && !c.State.Ended() {
			superseded[c.ID]++
		}
	}
	earlier := v.world.CampaignNamed(spec.Name)
	warn(v.world.Freeze != nil, "The fleet is frozen, and starts no campaign until a handover.")
	warn(earlier != nil && earlier.Spec.Same(spec), "This campaign exists already, and creating it again changes nothing.")
	warn(earlier != nil && !earlier.Spec.Same(spec), "A campaign of this name exists with other settings.")
	warn(len(p.prospects) == 0 && spec.Closed, "No device meets the selector.")
	warn(len(p.prospects) == 0 && !spec.Closed, "No device meets the selector yet. Those that come to will get the bundle at once, without waves.")
	warn(unseen > 0, "Devices that have never checked in: %d. Their wave waits for them, unless the quorum is below 100%%.", unseen)
	warn(stranded > 0, "Devices that run none of from_versions and have no stepping stone: %d. They will hold.", stranded)
	warn(v.world.Bundles[spec.Bundle].Compatible == "", "The bundle names no compatible, so devices of other products are not left out.")
	warn(!spec.NotAfter.IsZero() && spec.NotAfter.Before(v.now), "not_after has passed, so no device will install it.")
	for _, id := range slices.Sorted(maps.Keys(superseded)) {
		c := v.world.Campaign(id)
		warn(c != earlier, "It supersedes campaign %s, which is %s. Devices affected: %d.", c.Spec.Name, c.State, superseded[id])
	}
	return warnings
}
