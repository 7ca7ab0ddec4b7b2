package store

import (
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// MemberTx holds each device's place in each campaign, and its assignments. DeviceTx.Save writes them.
type MemberTx interface {
	// Members returns some of one campaign, in order of device. Like Tallies, it leaves out the retired ones.
	Members(filter MemberFilter, after statement.DeviceID, limit int) ([]rollout.Member, error)
	// HeardAmong reports whether the device of any such member has been heard since a time.
	HeardAmong(filter MemberFilter, since time.Time) (bool, error)
	// RowsOf returns those of some devices, in any order.
	RowsOf(devices []statement.DeviceID, reach Reach) (Rows, error)
	// Tallies returns the counts of these campaigns.
	Tallies(campaigns ...rollout.ID) (map[rollout.ID]rollout.Tallies, error)
}

// Rows are members and assignments.
type Rows struct {
	Members     []rollout.Member
	Assignments []rollout.Assignment
}

// Reach is how far back rows are read.
type Reach int

// RecentRows begin at each device's oldest campaign.
const (
	RecentRows Reach = iota
	AllRows
)

// MemberFilter picks members of one campaign.
type MemberFilter struct {
	Campaign rollout.ID
	// Wave and Progress pick all if they are zero.
	Wave     int
	Progress []rollout.Progress
	Failure  rollout.Failure
	// Among is asked of each device as it is now, by Members only.
	Among rollout.Selector
}

// TallyKey names one count of a campaign.
type TallyKey struct {
	Campaign rollout.ID
	Wave     int
	Progress rollout.Progress
}

// TallyChanges is by how much each count goes up or down.
type TallyChanges map[TallyKey]int

// Campaigns lists, in order, those with a count that changes.
func (t TallyChanges) Campaigns() (campaigns []rollout.ID) {
	for key, change := range t {
		if change != 0 {
			campaigns = append(campaigns, key.Campaign)
		}
	}
	slices.Sort(campaigns)
	return slices.Compact(campaigns)
}

// AddTally adds to one count among the tallies of several campaigns.
func AddTally(all map[rollout.ID]rollout.Tallies, key TallyKey, members int) {
	if all[key.Campaign] == nil {
		all[key.Campaign] = rollout.Tallies{}
	}
	if all[key.Campaign][key.Wave] == nil {
		all[key.Campaign][key.Wave] = rollout.Counts{}
	}
	all[key.Campaign][key.Wave][key.Progress] += members
}
