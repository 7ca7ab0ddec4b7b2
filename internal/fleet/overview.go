package fleet

import (
	"context"
	"strings"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

const overviewCampaigns = 10

// Overview reads sums that are kept up to date, so its cost does not grow with the fleet.
func (s *Service) Overview(ctx context.Context, by Operator) (Overview, error) {
	return look(ctx, s, by, Read, func(v view) (Overview, error) {
		overview := Overview{
			Domain: v.world.Trust.Domain, Freeze: v.world.Freeze, Conditions: v.tx.Conditions(), Queue: v.tx.QuestionCounts(),
			Campaigns: v.campaigns(overviewCampaigns, func(c *rollout.Campaign) bool { return c.State != rollout.Completed && !c.State.Ended() }),
		}
		overview.States = map[rollout.State]int{}
		for _, c := range v.world.Campaigns {
			overview.States[c.State]++
		}
		for condition, devices := range overview.Conditions {
			if overview.Devices += devices; condition.NeedsAttention() {
				overview.Attention += devices
			}
		}
		for _, count := range v.tx.Versions() {
			overview.Versions = append(overview.Versions, VersionCount{count.Name, count.Devices})
		}
		return overview, nil
	})
}

// Audit lists changes, newest first.
func (s *Service) Audit(ctx context.Context, by Operator, query AuditQuery) (Page[AuditEntry], error) {
	return look(ctx, s, by, Read, func(v view) (Page[AuditEntry], error) {
		below, err := query.below()
		return numberedPage(query.Paging, v.tx.Audit(strings.TrimSpace(query.Search), below, query.fetch())), err
	})
}

// Trust is the content of the trust file for new devices.
func (s *Service) Trust(ctx context.Context, by Operator) (statement.Trust, error) {
	return look(ctx, s, by, Read, func(v view) (statement.Trust, error) { return v.world.Trust, nil })
}
