package store

import (
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// MemberTx holds each device's place in each campaign.
type MemberTx interface {
	// AddMembers puts devices into a new campaign's waves, all of them pending.
	AddMembers(campaign rollout.ID, waves [][]statement.DeviceID) error
	// Members returns some of one campaign, in order of device.
	Members(filter MemberFilter, after statement.DeviceID, limit int) ([]rollout.Member, error)
	// MembersAmong returns, in any order, the places that these devices have in these campaigns.
	MembersAmong(campaigns []rollout.ID, devices []statement.DeviceID) ([]rollout.Member, error)
	// Tallies returns the counts of these campaigns.
	Tallies(campaigns ...rollout.ID) (map[rollout.ID]rollout.Tallies, error)
	// Release opens a wave: it is rollout.Placement.Release for each pending device that is not revoked and that no newer
	// campaign has taken, and drops the rest. Older campaigns lose those of the campaign's devices that had not begun to install.
	Release(campaign rollout.ID, wave int) (Touched, error)
	// Overdue lists members whose devices have been silent for longer than they may.
	// Silence counts from listeningSince at the earliest.
	Overdue(now, listeningSince time.Time, limit int) ([]rollout.Member, error)
}

// MemberFilter picks members of one campaign.
type MemberFilter struct {
	Campaign rollout.ID
	// Wave and Progress pick all if they are zero.
	Wave     int
	Progress []rollout.Progress
}

// TallyKey names one count of a campaign.
type TallyKey struct {
	Campaign rollout.ID
	Wave     int
	Progress rollout.Progress
}

// TallyChanges is by how much each count goes up or down.
type TallyChanges map[TallyKey]int

// Move notes that some members have gone on to another step.
func (t TallyChanges) Move(from TallyKey, to rollout.Progress, members int) {
	t[from] -= members
	t[TallyKey{from.Campaign, from.Wave, to}] += members
}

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
