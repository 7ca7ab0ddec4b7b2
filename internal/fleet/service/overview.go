package service

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
)

const overviewCampaigns = 10

// Overview reads sums that are kept up to date, so its cost does not grow with the fleet.
func (s *Service) Overview(ctx context.Context, by fleet.Operator) (fleet.Overview, error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (overview fleet.Overview, err error) {
		overview = fleet.Overview{Domain: v.state.Trust.Domain, Freeze: apiFreeze(v.state.Freeze), States: map[rollout.State]int{}}
		for _, c := range v.state.Campaigns {
			if v.scope.Owns(c) {
				overview.States[c.State]++
			}
		}
		if overview.Needs, overview.Campaigns, err = v.needsAndCampaigns(); err != nil {
			return overview, err
		}
		if overview.Retired, err = store.CountRetired(v.tx); err != nil {
			return overview, err
		}
		if overview.Queue, err = store.CountQuestions(v.tx); err != nil {
			return overview, err
		}
		if overview.Conditions, err = store.CountConditions(v.tx); err != nil {
			return overview, err
		}
		for condition, devices := range overview.Conditions {
			if overview.Devices += devices; condition.NeedsAttention() {
				overview.Attention += devices
			}
		}
		versions, err := store.CountVersions(v.tx)
		overview.Versions = convertAll(versions, apiVersionCount)
		return overview, err
	})
}

// needsAndCampaigns shows the campaigns with a need, however old, before the newest.
func (v view) needsAndCampaigns() ([]fleet.Need, []fleet.Campaign, error) {
	needs, err := v.needs()
	if err != nil {
		return nil, nil, err
	}
	rank := func(id rollout.ID) int {
		if i := slices.IndexFunc(needs, func(need rollout.Need) bool { return need.Campaign == id }); i >= 0 {
			return i
		}
		return len(needs)
	}
	ids := slices.DeleteFunc(v.state.InProgress(), func(id rollout.ID) bool { return !v.scope.Owns(v.state.Campaign(id)) })
	slices.SortFunc(ids, func(a, b rollout.ID) int { return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(b, a)) })
	campaigns, err := v.present(ids[:min(len(ids), overviewCampaigns)]...)
	return convertAll(needs, apiNeed), campaigns, err
}

// Audit lists changes, newest first.
func (s *Service) Audit(ctx context.Context, by fleet.Operator, query fleet.AuditQuery) (fleet.Page[fleet.AuditEntry], error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (page fleet.Page[fleet.AuditEntry], err error) {
		below, err := numberBefore(query.Paging)
		if err != nil {
			return page, err
		}
		list := v.tx.Audit
		if len(v.scope) > 0 {
			list = v.auditInScope
		}
		entries, err := list(store.AuditFilter{Search: strings.TrimSpace(query.Search), Actor: strings.TrimSpace(query.Actor), Device: query.Device}, below, fetchSize(query.Paging))
		return numberedPage(query.Paging, entries, apiAuditEntry), err
	})
}
