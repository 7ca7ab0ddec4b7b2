package service

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Campaigns starts, shows and steers campaigns.
type Campaigns struct{ *core }

// List lists campaigns, newest first.
func (s Campaigns) List(ctx context.Context, by fleet.Operator, query fleet.CampaignQuery) (fleet.Page[fleet.Campaign], error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (page fleet.Page[fleet.Campaign], err error) {
		below, err := numberBefore(query.Paging)
		if err := cmp.Or(err, checkAmong("state", query.State, rollout.States())); err != nil {
			return page, err
		}
		search := strings.ToLower(strings.TrimSpace(query.Search))
		found, err := v.campaigns(fetchSize(query.Paging), func(c *rollout.Campaign) bool {
			inState := query.State == "" || c.State == query.State
			return int64(c.ID) < below && inState && strings.Contains(strings.ToLower(c.Spec.Name), search)
		})
		return pageOf(query.Paging, found,
			func(c fleet.Campaign) string { return strconv.FormatInt(int64(c.ID), 10) },
			func(c fleet.Campaign) fleet.Campaign { return c }), err
	})
}

// Get returns one with its progress.
func (s Campaigns) Get(ctx context.Context, by fleet.Operator, name string) (fleet.Campaign, error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (fleet.Campaign, error) {
		c, err := v.campaignNamed(name)
		if err != nil {
			return fleet.Campaign{}, err
		}
		return v.campaign(c.ID)
	})
}

// Await returns once the campaign is not running, or after the timeout.
func (s Campaigns) Await(ctx context.Context, by fleet.Operator, name string, timeout time.Duration) (fleet.Campaign, error) {
	waiting, cancel := context.WithTimeout(s.draining, timeout)
	defer cancel()
	for {
		changed := s.notifier.next()
		campaign, err := s.Get(ctx, by, name)
		if err != nil || campaign.State != rollout.Running || waiting.Err() != nil {
			return campaign, err
		}
		select {
		case <-changed:
		case <-waiting.Done():
		case <-ctx.Done():
			return campaign, ctx.Err()
		}
	}
}

// Members lists a campaign's devices in order of id.
func (s Campaigns) Members(ctx context.Context, by fleet.Operator, name string, query fleet.MemberQuery) (fleet.Page[fleet.Member], error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (page fleet.Page[fleet.Member], err error) {
		c, err := v.campaignNamed(name)
		if err := cmp.Or(err, checkAmong("progress", query.Progress, rollout.Progresses())); err != nil {
			return page, err
		}
		members, err := v.tx.Members(memberFilter(c, query), statement.DeviceID(query.After), fetchSize(query.Paging))
		if err != nil {
			return page, err
		}
		records, err := store.Records(v.tx, devicesOf(members)...)
		if err != nil {
			return page, err
		}
		return pageOf(query.Paging, members, func(m rollout.Member) string { return string(m.Device) }, func(m rollout.Member) fleet.Member {
			return fleet.Member{Device: v.device(records[m.Device]), Wave: m.Wave, Progress: c.Shown(m.Progress), Bundle: m.Bundle}
		}), nil
	})
}

func memberFilter(c *rollout.Campaign, query fleet.MemberQuery) store.MemberFilter {
	filter := store.MemberFilter{Campaign: c.ID, Wave: query.Wave}
	if query.Progress != "" || query.Failures {
		filter.Progress = slices.DeleteFunc(rollout.Progresses(), func(stored rollout.Progress) bool {
			otherStep := query.Progress != "" && c.Shown(stored) != query.Progress
			noFailure := query.Failures && !stored.IsFailure()
			return otherStep || noFailure
		})
	}
	return filter
}

func (v view) campaignNamed(name string) (*rollout.Campaign, error) {
	c := v.state.CampaignNamed(name)
	if id, err := strconv.ParseInt(name, 10, 64); err == nil && c == nil {
		c = v.state.Campaign(rollout.ID(id))
	}
	if c == nil {
		return nil, reason.NotFound.Because("the fleet has no campaign %q", reason.Clip(name, 100))
	}
	return c, nil
}

// campaigns presents the newest that are picked.
func (v view) campaigns(limit int, pick func(*rollout.Campaign) bool) ([]fleet.Campaign, error) {
	var ids []rollout.ID
	for _, c := range slices.Backward(v.state.Campaigns) {
		if len(ids) < limit && pick(c) {
			ids = append(ids, c.ID)
		}
	}
	tallies, err := v.tx.Tallies(ids...)
	if err != nil {
		return nil, err
	}
	return convertAll(ids, func(id rollout.ID) fleet.Campaign { return v.present(v.state.Campaign(id), tallies[id]) }), nil
}

func (v view) campaign(id rollout.ID) (fleet.Campaign, error) {
	tallies, err := v.tx.Tallies(id)
	if err != nil {
		return fleet.Campaign{}, err
	}
	return v.present(v.state.Campaign(id), tallies[id]), nil
}

// settledCampaign presents a campaign as the change leaves it.
func (c *change) settledCampaign(id rollout.ID) (fleet.Campaign, error) {
	if err := c.stepCampaigns(); err != nil {
		return fleet.Campaign{}, err
	}
	return c.campaign(id)
}

func (v view) present(c *rollout.Campaign, tallies rollout.Tallies) fleet.Campaign {
	campaign := fleet.Campaign{
		ID: c.ID, Generation: c.Final().Generation, Name: c.Spec.Name, Kind: c.Kind, State: c.State, Why: *c.Why(tallies), Spec: apiSpec(c.Spec),
		Bundle: v.bundle(c.Spec.Bundle), Recalls: c.Recalls, RecalledBy: c.RecalledBy, Approved: c.Approved, CreatedBy: c.CreatedBy, CreatedAt: c.CreatedAt,
	}
	total := rollout.Counts{}
	for i, wave := range c.Waves {
		counts := rollout.Counts{}
		for progress, devices := range tallies[i+1] {
			counts[c.Shown(progress)] += devices
			total[c.Shown(progress)] += devices
		}
		campaign.Waves = append(campaign.Waves, fleet.Wave{Number: i + 1, OpenedAt: wave.OpenedAt, Tally: tallyOf(counts)})
	}
	campaign.Total = tallyOf(total)
	return campaign
}

func tallyOf(counts rollout.Counts) fleet.Tally {
	return fleet.Tally{
		Devices: counts.Sum(rollout.Progresses()...), Pending: counts[rollout.Pending], Underway: counts.Sum(rollout.Underway()...),
		Succeeded: counts[rollout.Succeeded], Failed: counts.Failures(), Dropped: counts[rollout.Dropped], Progress: counts,
	}
}
