package memstore

import (
	"cmp"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

type memberKey struct {
	campaign rollout.ID
	device   statement.DeviceID
}

func (t *tx) putMember(m rollout.Member) { t.members[memberKey{m.Campaign, m.Device}] = m }

func tallyOf(m rollout.Member) store.TallyKey {
	return store.TallyKey{Campaign: m.Campaign, Wave: m.Wave, Progress: m.Progress}
}

// membersWhere lists some by device and campaign.
func (t *tx) membersWhere(pick func(rollout.Member) bool) (members []rollout.Member) {
	for _, m := range t.members {
		if pick(m) {
			members = append(members, m)
		}
	}
	slices.SortFunc(members, func(a, b rollout.Member) int {
		return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Campaign, b.Campaign))
	})
	return members
}

func (t *tx) AddMembers(campaign rollout.ID, waves [][]statement.DeviceID) error {
	return t.exec(func() error {
		for i, wave := range waves {
			for _, id := range wave {
				t.putMember(rollout.Member{Campaign: campaign, Device: id, Wave: i + 1, Progress: rollout.Pending})
			}
		}
		return nil
	})
}

func (t *tx) Members(filter store.MemberFilter, after statement.DeviceID, limit int) ([]rollout.Member, error) {
	return query(t, func() ([]rollout.Member, error) {
		return first(limit, t.membersWhere(func(m rollout.Member) bool {
			inWave := filter.Wave == 0 || m.Wave == filter.Wave
			atStep := filter.Progress == nil || slices.Contains(filter.Progress, m.Progress)
			return m.Campaign == filter.Campaign && m.Device > after && inWave && atStep
		})), nil
	})
}

func (t *tx) MembersAmong(campaigns []rollout.ID, devices []statement.DeviceID) ([]rollout.Member, error) {
	return query(t, func() ([]rollout.Member, error) {
		return t.membersWhere(func(m rollout.Member) bool {
			return slices.Contains(campaigns, m.Campaign) && slices.Contains(devices, m.Device)
		}), nil
	})
}

func (t *tx) Tallies(campaigns ...rollout.ID) (map[rollout.ID]rollout.Tallies, error) {
	return query(t, func() (map[rollout.ID]rollout.Tallies, error) {
		all := map[rollout.ID]rollout.Tallies{}
		for _, m := range t.members {
			if slices.Contains(campaigns, m.Campaign) {
				store.AddTally(all, tallyOf(m), 1)
			}
		}
		return all, nil
	})
}

func (t *tx) Release(campaign rollout.ID, wave int) (touched store.Touched, err error) {
	err = t.exec(func() error {
		tallies, pending := store.TallyChanges{}, store.TallyKey{Campaign: campaign, Wave: wave, Progress: rollout.Pending}
		drop := func(m rollout.Member) {
			tallies.Move(tallyOf(m), rollout.Dropped, 1)
			m.Progress = rollout.Dropped
			t.putMember(m)
		}
		for _, m := range t.membersWhere(func(m rollout.Member) bool { return tallyOf(m) == pending }) {
			d := t.devices[m.Device]
			if d.Floor >= campaign || d.Condition == rollout.ConditionRevoked {
				drop(m)
				continue
			}
			var placement rollout.Placement
			t.putMember(placement.Release(m))
			tallies.Move(pending, rollout.Released, 1)
			d.Campaign, d.Floor = placement.Campaign, placement.Floor
			t.devices[m.Device], touched.Devices = d, append(touched.Devices, m.Device)
		}
		for _, m := range t.membersWhere(func(m rollout.Member) bool { return m.Campaign < campaign }) {
			if t.devices[m.Device].Campaign == campaign && slices.Contains(rollout.NotBegun(), m.Progress) {
				drop(m)
			}
		}
		touched.Campaigns = tallies.Campaigns()
		return nil
	})
	return touched, err
}

func (t *tx) Overdue(now, listeningSince time.Time, limit int) ([]rollout.Member, error) {
	return query(t, func() ([]rollout.Member, error) {
		return first(limit, t.membersWhere(func(m rollout.Member) bool {
			silence := min(now.Sub(t.devices[m.Device].SeenAt), now.Sub(listeningSince))
			return m.SilenceTimeout > 0 && silence > m.SilenceTimeout
		})), nil
	})
}
