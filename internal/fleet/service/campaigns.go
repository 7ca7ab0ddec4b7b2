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
	return readAs(ctx, s.core, by, readInScope, func(v view) (page fleet.Page[fleet.Campaign], err error) {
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
	return readAs(ctx, s.core, by, readInScope, func(v view) (fleet.Campaign, error) {
		c, err := v.campaignNamed(name)
		if err != nil {
			return fleet.Campaign{}, err
		}
		return v.campaignInFull(c)
	})
}

// Await returns once the campaign is not running, or has no device, or after the timeout.
func (s Campaigns) Await(ctx context.Context, by fleet.Operator, name string, timeout time.Duration) (fleet.Campaign, error) {
	waiting, cancel := context.WithTimeout(s.draining, timeout)
	defer cancel()
	for {
		changed := s.notifier.next()
		campaign, err := s.Get(ctx, by, name)
		if err != nil || campaign.Why.Code != reason.CampaignRunning || waiting.Err() != nil {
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
	return readAs(ctx, s.core, by, readInScope, func(v view) (page fleet.Page[fleet.Member], err error) {
		c, err := v.campaignNamed(name)
		if err := cmp.Or(err, checkAmong("progress", query.Progress, rollout.Progresses())); err != nil {
			return page, err
		}
		members, err := v.members(c, query)
		if err != nil {
			return page, err
		}
		records, err := v.records(devicesOf(members)...)
		if err != nil {
			return page, err
		}
		return pageOf(query.Paging, members, func(m rollout.Member) string { return string(m.Device) }, func(m rollout.Member) fleet.Member {
			return v.member(c, m, records[m.Device])
		}), nil
	})
}

// members fetches a page by the steps that are shown. What a stored step is shown as depends on its wave.
func (v view) members(c *rollout.Campaign, query fleet.MemberQuery) (members []rollout.Member, err error) {
	failure, err := v.failureWith(c.ID, query.Cause)
	if err != nil {
		return nil, err
	}
	waves := []int{query.Wave}
	if byWave := query.Progress == rollout.Pending || query.Progress == rollout.Released; byWave && query.Wave == 0 {
		waves = nil
		for i := range c.Waves {
			waves = append(waves, i+1)
		}
	}
	for _, wave := range waves {
		steps := slices.DeleteFunc(rollout.StoredProgresses(), func(stored rollout.Progress) bool {
			otherStep := query.Progress != "" && c.Shown(wave, stored) != query.Progress
			noFailure := (query.Failures || failure != "") && !stored.IsFailure()
			return otherStep || noFailure
		})
		found, err := v.tx.Members(store.MemberFilter{Campaign: c.ID, Wave: wave, Progress: steps, Failure: failure}, statement.DeviceID(query.After), fetchSize(query.Paging))
		if err != nil {
			return nil, err
		}
		members = append(members, found...)
	}
	slices.SortFunc(members, func(a, b rollout.Member) int { return cmp.Compare(a.Device, b.Device) })
	return members[:min(len(members), fetchSize(query.Paging))], nil
}

func (v view) campaignNamed(name string) (*rollout.Campaign, error) {
	c := v.state.CampaignNamed(name)
	if id, err := strconv.ParseInt(name, 10, 64); err == nil && c == nil {
		c = v.state.Campaign(rollout.ID(id))
	}
	if len(v.scope) > 0 && (c == nil || !v.scope.Owns(c)) {
		return nil, reason.NotFound.Because("%s has no campaign %q: a selector shows only those that were made within it", rollout.Called(v.operator.Name), reason.Clip(name, 100))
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
		if len(ids) < limit && v.scope.Owns(c) && pick(c) {
			ids = append(ids, c.ID)
		}
	}
	return v.present(ids...)
}
