package fleet

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Campaigns lists campaigns, newest first.
func (s *Service) Campaigns(ctx context.Context, by Operator, query CampaignQuery) (Page[Campaign], error) {
	return look(ctx, s, by, Read, func(v view) (Page[Campaign], error) {
		below, err := query.below()
		if err == nil {
			err = checkAmong("state", query.State, rollout.States())
		}
		search := strings.ToLower(strings.TrimSpace(query.Search))
		found := v.campaigns(query.fetch(), func(c *rollout.Campaign) bool {
			return int64(c.ID) < below && (query.State == "" || c.State == query.State) && strings.Contains(strings.ToLower(c.Spec.Name), search)
		})
		return pageOf(query.Paging, found, func(c Campaign) string { return strconv.FormatInt(int64(c.ID), 10) }, itself), err
	})
}

// campaigns presents the newest that are picked.
func (v view) campaigns(limit int, pick func(*rollout.Campaign) bool) []Campaign {
	var ids []rollout.ID
	for _, c := range slices.Backward(v.world.Campaigns) {
		if len(ids) < limit && pick(c) {
			ids = append(ids, c.ID)
		}
	}
	tallies := v.tx.Tallies(ids...)
	campaigns := make([]Campaign, len(ids))
	for i, id := range ids {
		campaigns[i] = v.present(v.world.Campaign(id), tallies[id])
	}
	return campaigns
}

// Campaign returns one with its progress.
func (s *Service) Campaign(ctx context.Context, by Operator, name string) (Campaign, error) {
	return look(ctx, s, by, Read, func(v view) (Campaign, error) {
		c, err := v.campaignNamed(name)
		if err != nil {
			return Campaign{}, err
		}
		return v.campaign(c.ID), nil
	})
}

// AwaitCampaign returns once the campaign is not running, or after patience.
func (s *Service) AwaitCampaign(ctx context.Context, by Operator, name string, patience time.Duration) (Campaign, error) {
	waiting, cancel := context.WithTimeout(s.draining, patience)
	defer cancel()
	for {
		changed := s.Changed()
		campaign, err := s.Campaign(ctx, by, name)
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

func (v view) campaignNamed(name string) (*rollout.Campaign, error) {
	c := v.world.CampaignNamed(name)
	if id, err := strconv.ParseInt(name, 10, 64); err == nil && c == nil {
		c = v.world.Campaign(rollout.ID(id))
	}
	if c == nil {
		return nil, reason.NotFound.Because("the fleet has no campaign %q", reason.Clip(name, 100))
	}
	return c, nil
}

func (v view) campaign(id rollout.ID) Campaign {
	return v.present(v.world.Campaign(id), v.tx.Tallies(id)[id])
}

func (v view) present(c *rollout.Campaign, tallies rollout.Tallies) Campaign {
	campaign := Campaign{
		ID: c.ID, Generation: c.Final().Generation, Name: c.Spec.Name, Kind: c.Kind, State: c.State, Why: *c.Why(tallies), Spec: c.Spec,
		Bundle: v.bundle(c.Spec.Bundle), Recalls: c.Recalls, RecalledBy: c.RecalledBy, Approved: c.Approved, CreatedBy: c.CreatedBy, CreatedAt: c.CreatedAt,
	}
	total := rollout.Counts{}
	for i, wave := range c.Waves {
		counts := rollout.Counts{}
		for progress, devices := range tallies[i+1] {
			counts[c.Shown(progress)] += devices
			total[c.Shown(progress)] += devices
		}
		campaign.Waves = append(campaign.Waves, Wave{Number: i + 1, OpenedAt: wave.OpenedAt, Tally: tallyOf(counts)})
	}
	campaign.Total = tallyOf(total)
	return campaign
}

func tallyOf(counts rollout.Counts) Tally {
	return Tally{
		Devices: counts.Sum(rollout.Progresses()...), Pending: counts[rollout.Pending], Underway: counts.Sum(rollout.Underway()...),
		Succeeded: counts[rollout.Succeeded], Failed: counts.Failures(), Dropped: counts[rollout.Dropped], Progress: maps.Clone(counts),
	}
}

// Members lists a campaign's devices in order of id.
func (s *Service) Members(ctx context.Context, by Operator, name string, query MemberQuery) (Page[Member], error) {
	return look(ctx, s, by, Read, func(v view) (Page[Member], error) {
		c, err := v.campaignNamed(name)
		if err == nil {
			err = checkAmong("progress", query.Progress, rollout.Progresses())
		}
		if err != nil {
			return Page[Member]{}, err
		}
		filter := store.MemberFilter{Campaign: c.ID, Wave: query.Wave}
		if query.Progress != "" || query.Failures {
			filter.Progress = slices.DeleteFunc(rollout.Progresses(), func(stored rollout.Progress) bool {
				return query.Progress != "" && c.Shown(stored) != query.Progress || query.Failures && !stored.IsFailure()
			})
		}
		targets := v.tx.Members(filter, statement.DeviceID(query.After), query.fetch())
		records := v.tx.Records(devicesOf(targets)...)
		return pageOf(query.Paging, targets, func(t rollout.Member) string { return string(t.Device) }, func(t rollout.Member) Member {
			return Member{Device: v.device(records[t.Device]), Wave: t.Wave, Progress: c.Shown(t.Progress), Bundle: t.Bundle}
		}), nil
	})
}
