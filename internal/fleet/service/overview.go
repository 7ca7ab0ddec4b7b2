package service

import (
	"context"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
)

const overviewCampaigns = 10

// Overview reads sums that are kept up to date, so its cost does not grow with the fleet.
func (s *Service) Overview(ctx context.Context, by fleet.Operator) (fleet.Overview, error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (overview fleet.Overview, err error) {
		overview = fleet.Overview{Domain: v.state.Trust.Domain, Freeze: apiFreeze(v.state.Freeze), States: map[rollout.State]int{}}
		for _, c := range v.state.Campaigns {
			overview.States[c.State]++
		}
		if overview.Campaigns, err = v.campaigns(overviewCampaigns, (*rollout.Campaign).InProgress); err != nil {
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

// Audit lists changes, newest first.
func (s *Service) Audit(ctx context.Context, by fleet.Operator, query fleet.AuditQuery) (fleet.Page[fleet.AuditEntry], error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (page fleet.Page[fleet.AuditEntry], err error) {
		below, err := numberBefore(query.Paging)
		if err != nil {
			return page, err
		}
		entries, err := v.tx.Audit(strings.TrimSpace(query.Search), below, fetchSize(query.Paging))
		return numberedPage(query.Paging, entries, apiAuditEntry), err
	})
}
