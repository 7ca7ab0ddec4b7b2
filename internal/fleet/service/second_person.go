package service

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// Settings returns the fleet's own.
func (s *Service) Settings(ctx context.Context, by fleet.Operator) (fleet.Settings, error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (fleet.Settings, error) { return fleet.Settings(v.state.Settings), nil })
}

// ChangeSettings starts and stops nothing: campaigns that run go on, and those that wait still take a release.
func (s *Service) ChangeSettings(ctx context.Context, by fleet.Operator, asked fleet.SettingsChange) (fleet.Settings, error) {
	return writeAs(ctx, s.core, by, fleet.Admin, func(c *change) (fleet.Settings, error) {
		if asked.SecondPerson == nil {
			return fleet.Settings{}, reason.BadRequest.Because("the change names no setting").Then("give second_person")
		}
		if next := c.authority; next.State.Settings.SecondPerson != *asked.SecondPerson {
			next.State.Settings.SecondPerson = *asked.SecondPerson
			c.putAuthority(next)
			c.audit("fleet.settings", c.state.Trust.Authority, "second_person is %t now", *asked.SecondPerson)
		}
		return fleet.Settings(c.state.Settings), nil
	})
}

// Release is the second person's word on a campaign, which opens its first wave, or on a recall's fallback.
func (s Campaigns) Release(ctx context.Context, by fleet.Operator, name string, asked fleet.CampaignRelease) (fleet.Campaign, error) {
	// The devices are counted before the turn to write, which a stop may be waiting for.
	pending, err := readAs(ctx, s.core, by, operateInScope, func(v view) (none rollout.PendingRelease, err error) {
		campaign, err := v.campaignNamed(name)
		if err != nil {
			return none, err
		}
		if err := campaign.CheckAwaitsRelease(); err != nil {
			return none, err
		}
		return v.pendingRelease(campaign)
	})
	if err != nil {
		return fleet.Campaign{}, err
	}
	return onCampaign(ctx, s.core, by, operateInScope, name, func(c *change, campaign *rollout.Campaign) (none fleet.Campaign, err error) {
		if sweep, _, err := c.sweepOf(campaign.ID); err != nil || sweep.Kind == rollout.SweepStart {
			return none, cmp.Or[error](err, reason.WrongState.Because("campaign %s is still listing its devices", campaign.Spec.Name).Then("release it once that is done"))
		}
		pending.Campaign = campaign
		released, err := c.state.Release(pending, strings.TrimSpace(asked.Seen), c.actor(), c.now)
		if err != nil {
			return none, err
		}
		c.putCampaign(released)
		c.audit("campaign.release", released.Spec.Name, "%s", c.describeRelease(pending, released.Gate))
		if released.Kind == rollout.KindInstall {
			if err := c.sweepIfReplacing(released.ID); err != nil {
				return none, err
			}
		}
		return c.settledCampaign(released.ID)
	})
}

func (v view) describeRelease(p rollout.PendingRelease, gate *rollout.Gate) string {
	bundles := strings.Join(convertAll(gate.Seen, func(seen rollout.Run) string { return strings.TrimSpace(seen.Version + " " + seen.Bundle.Short()) }), ", ")
	text := fmt.Sprintf("the campaign of %s, for %d devices that meet %s; the release saw the bundles %s", gate.Author.Name, p.Devices, p.Campaign.BriefSelector(), bundles)
	if p.Campaign.Kind == rollout.KindRecall {
		text = fmt.Sprintf("the fallback that %s chose: %s", gate.Author.Name, bundles)
	}
	if !v.state.Settings.SecondPerson {
		return "with no second person required any more, " + text
	}
	return text
}

func (v view) pendingRelease(c *rollout.Campaign) (p rollout.PendingRelease, err error) {
	if p.Campaign = c; c.Kind == rollout.KindRecall {
		return p, nil
	}
	audience := v.state.Audience(c)
	if p.Devices, err = v.countReach(c, audience); err != nil {
		return p, err
	}
	versions, err := store.CountVersions(v.tx)
	if err != nil {
		return p, err
	}
	for _, bundle := range v.state.Unseen(c, convertAll(versions, func(count store.Count[string]) string { return count.Name })) {
		runsIt := append(slices.Clip(audience), rollout.Term{Key: protocol.KeyVersion, Values: []string{bundle.Version}})
		if bundle.Compatible != "" {
			runsIt = append(runsIt, rollout.Term{Key: protocol.KeyCompatible, Values: []string{bundle.Compatible, ""}})
		}
		if devices, err := v.tx.CountMatching(store.DeviceFilter{Selector: runsIt}, 1); err != nil {
			return p, err
		} else if devices > 0 {
			p.WaysBack = append(p.WaysBack, bundle)
		}
	}
	return p, nil
}

// countReach counts the members of a closed campaign. An open one also takes those that have come to meet its selector.
func (v view) countReach(c *rollout.Campaign, audience rollout.Selector) (int, error) {
	if !c.Spec.Closed {
		return v.tx.CountMatching(store.DeviceFilter{Selector: audience}, math.MaxInt32)
	}
	tallies, err := v.tx.Tallies(c.ID)
	return tallies[c.ID].Total().Sum(rollout.StoredProgresses()...), err
}

// campaignInFull is campaign with what a second person would be asked, which takes a count of its devices.
func (v view) campaignInFull(c *rollout.Campaign) (fleet.Campaign, error) {
	campaign, err := v.campaign(c.ID)
	if err != nil || !c.AwaitsRelease() {
		return campaign, err
	}
	p, err := v.pendingRelease(c)
	campaign.PendingRelease = &fleet.PendingRelease{
		ID: v.state.ReleaseID(p), Author: c.Gate.Author.Name, Devices: p.Devices, Downgraded: c.Gate.Downgrades, WaysBack: convertAll(p.WaysBack, apiBundle),
	}
	if refusal := v.state.CheckSecondPerson(c, v.actor()); refusal != nil {
		campaign.PendingRelease.Refusal = reason.Of(refusal).Text
	}
	return campaign, err
}

// actor takes an operator of the program's own for a token that the server made.
func (v view) actor() rollout.Actor {
	return rollout.Actor{Name: v.operator.Name, Person: cmp.Or(rollout.Person(v.operator.Person), rollout.PersonOfToken(v.operator.Name, ""))}
}

// personOf follows the makers of a token from the first release, which kept only their names.
func (v view) personOf(token store.Token) (rollout.Person, error) {
	var line []string
	for token.Person == "" && !slices.Contains(line, token.Name) {
		line = append(line, token.Name)
		maker, err := v.tx.TokenNamed(token.CreatedBy)
		if err != nil {
			return "", err
		}
		if maker == nil {
			break
		}
		token = *maker
	}
	person := rollout.Person(token.Person)
	for _, name := range slices.Backward(line) {
		person = rollout.PersonOfToken(name, person)
	}
	return person, nil
}
