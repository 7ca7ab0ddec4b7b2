package console

import (
	"errors"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
)

// overviewItems is how many lines the overview shows of each list.
const overviewItems = 6

// unseenFor is the silence that the overview counts.
const unseenFor = "1h"

type overviewView struct {
	Conditions []conditionCount
	// Versions are the commonest; OtherVersions counts the rest.
	Versions      []fleet.VersionCount
	OtherVersions int
	// Needs are the most urgent, and Kinds counts them all.
	Needs []needRow
	Kinds []kindCount
	// Offline are the devices that have been so for longest. Unseen counts those not heard for unseenFor.
	Offline []fleet.Device
	Unseen  fleet.Page[fleet.Device]
	// Campaigns are those under way, or else the newest.
	Campaigns []campaignRow
	// OtherCampaigns counts those under way that are left out.
	OtherCampaigns int
	Activity       []fleet.AuditEntry
	Updating       int
}

type conditionCount struct {
	Condition rollout.Condition
	Devices   int
}

func (overviewView) Title() string { return "Overview" }

// UnseenList is the address of the devices that Unseen counts.
func (overviewView) UnseenList() string {
	return address("/devices", "not_seen_for", unseenFor, "sort", string(fleet.OldestContact))
}

// ToneOf is a condition's colour. It is not green while something is amiss that no condition tells of.
func (o overviewView) ToneOf(condition rollout.Condition) tone {
	if found := toneOf(string(condition)); found != good || len(o.Needs)+len(o.Offline) == 0 {
		return found
	}
	return quiet
}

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
	oldest, oldestErr := v.fleet.Devices.List(v.ctx, v.by, fleet.DeviceQuery{Sort: fleet.OldestContact, Paging: few})
	unseen, unseenErr := v.fleet.Devices.List(v.ctx, v.by, fleet.DeviceQuery{Sort: fleet.OldestContact, NotSeenFor: unseenFor, Paging: fleet.Paging{Limit: 1}})
	newest, newestErr := v.fleet.Campaigns.List(v.ctx, v.by, fleet.CampaignQuery{Paging: fleet.Paging{Limit: overviewItems / 2}})
	activity, activityErr := v.fleet.Audit(v.ctx, v.by, fleet.AuditQuery{Paging: few})
	shown := overviewView{
		Needs: v.needRows(counts.Needs[:min(len(counts.Needs), overviewItems)]), Kinds: countKinds(counts.Needs),
		Conditions: countConditions(counts), Versions: counts.Versions[:min(len(counts.Versions), overviewItems)],
		OtherVersions: max(len(counts.Versions)-overviewItems, 0), Updating: counts.Conditions[rollout.ConditionUpdating],
		Offline: slices.DeleteFunc(oldest.Items, func(d fleet.Device) bool { return d.Online }), Unseen: unseen,
		Campaigns: v.campaignRows(counts.Campaigns...), Activity: activity.Items,
		OtherCampaigns: counts.States[rollout.Running] + counts.States[rollout.Paused] + counts.States[rollout.Halted] - len(counts.Campaigns),
	}
	if len(shown.Campaigns) == 0 {
		shown.Campaigns = v.campaignRows(newest.Items...)
	}
	return shown, errors.Join(countsErr, oldestErr, unseenErr, newestErr, activityErr)
}

func countConditions(counts fleet.Overview) (present []conditionCount) {
	for _, condition := range rollout.Conditions() {
		if devices := counts.Conditions[condition]; devices > 0 {
			present = append(present, conditionCount{condition, devices})
		}
	}
	return present
}
