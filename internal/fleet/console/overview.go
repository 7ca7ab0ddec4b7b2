package console

import (
	"errors"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
)

// overviewItems is how many lines the overview shows of each list.
const overviewItems = 6

type overviewView struct {
	Conditions []conditionCount
	// Versions are the commonest; OtherVersions counts the rest.
	Versions      []fleet.VersionCount
	OtherVersions int
	Attention     []fleet.Device
	// Campaigns are those under way, or else the newest.
	Campaigns []fleet.Campaign
	Activity  []fleet.AuditEntry
	Steady    int
	Updating  int
}

type conditionCount struct {
	Condition rollout.Condition
	Devices   int
}

func (overviewView) Title() string { return "Overview" }

// overview reads the fleet's counts once in a visit, so that a page agrees with its navigation.
func (v *visit) overview() (fleet.Overview, error) {
	if v.counts == nil {
		counts, err := v.fleet.Overview(v.ctx, v.by)
		if err != nil {
			return fleet.Overview{}, err
		}
		v.counts = &counts
	}
	return *v.counts, nil
}

// maySteer reports whether to offer changes to campaigns, which a frozen fleet refuses.
func (v *visit) maySteer() bool {
	counts, err := v.overview()
	return err == nil && counts.Freeze == nil && v.by.May(fleet.Operate)
}

func loadOverview(v *visit) (view, error) {
	few := fleet.Paging{Limit: overviewItems}
	counts, countsErr := v.overview()
	attention, attentionErr := v.fleet.Devices.List(v.ctx, v.by, fleet.DeviceQuery{Attention: true, Paging: few})
	newest, newestErr := v.fleet.Campaigns.List(v.ctx, v.by, fleet.CampaignQuery{Paging: fleet.Paging{Limit: overviewItems / 2}})
	activity, activityErr := v.fleet.Audit(v.ctx, v.by, fleet.AuditQuery{Paging: few})
	shown := overviewView{
		Conditions: countConditions(counts), Versions: counts.Versions[:min(len(counts.Versions), overviewItems)],
		OtherVersions: max(len(counts.Versions)-overviewItems, 0),
		Attention:     attention.Items, Campaigns: counts.Campaigns, Activity: activity.Items,
		Steady: counts.Conditions[rollout.ConditionSteady], Updating: counts.Conditions[rollout.ConditionUpdating],
	}
	if len(shown.Campaigns) == 0 {
		shown.Campaigns = newest.Items
	}
	return shown, errors.Join(countsErr, attentionErr, newestErr, activityErr)
}

func countConditions(counts fleet.Overview) (present []conditionCount) {
	for _, condition := range rollout.Conditions() {
		if devices := counts.Conditions[condition]; devices > 0 {
			present = append(present, conditionCount{condition, devices})
		}
	}
	return present
}

type auditView struct{ fleet.Page[fleet.AuditEntry] }

func (auditView) Title() string { return "Audit log" }

func loadAudit(v *visit) (view, error) {
	entries, err := v.fleet.Audit(v.ctx, v.by, fleet.AuditQuery{Search: v.search(), Paging: v.paging()})
	return auditView{entries}, err
}
