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

type assignmentKey struct {
	device statement.DeviceID
	number int
}

func (t *tx) saveRows(batch store.Batch) {
	for _, m := range batch.Members {
		t.members[memberKey{m.Campaign, m.Device}] = m
	}
	for _, m := range batch.Removed {
		delete(t.members, memberKey{m.Campaign, m.Device})
	}
	for _, a := range batch.Assignments {
		t.assignments[assignmentKey{a.Device, a.Number}] = a
	}
}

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

func (t *tx) Members(filter store.MemberFilter, after statement.DeviceID, limit int) ([]rollout.Member, error) {
	return query(t, func() ([]rollout.Member, error) {
		meets, err := t.among(filter.Among)
		return first(limit, t.membersWhere(func(m rollout.Member) bool { return m.Device > after && picks(filter, m) && meets(m.Device) })), err
	})
}

func picks(filter store.MemberFilter, m rollout.Member) bool {
	inWave := filter.Wave == 0 || m.Wave == filter.Wave
	atStep := filter.Progress == nil || slices.Contains(filter.Progress, m.Progress)
	return m.Campaign == filter.Campaign && !m.Retired && inWave && atStep && m.Failure == cmp.Or(filter.Failure, m.Failure)
}

func (t *tx) HeardAmong(filter store.MemberFilter, since time.Time) (bool, error) {
	return query(t, func() (bool, error) {
		return len(t.membersWhere(func(m rollout.Member) bool { return picks(filter, m) && !t.devices[m.Device].SeenAt.Before(since) })) > 0, nil
	})
}

func (t *tx) RowsOf(devices []statement.DeviceID, reach store.Reach) (store.Rows, error) {
	return query(t, func() (rows store.Rows, _ error) {
		reaches := func(id statement.DeviceID, campaign rollout.ID) bool {
			return slices.Contains(devices, id) && (reach == store.AllRows || campaign >= t.devices[id].Oldest)
		}
		rows.Members = t.membersWhere(func(m rollout.Member) bool { return reaches(m.Device, m.Campaign) })
		for _, a := range t.assignments {
			if reaches(a.Device, a.Cause) {
				rows.Assignments = append(rows.Assignments, a)
			}
		}
		return rows, nil
	})
}

func (t *tx) Tallies(campaigns ...rollout.ID) (map[rollout.ID]rollout.Tallies, error) {
	return query(t, func() (map[rollout.ID]rollout.Tallies, error) {
		all := map[rollout.ID]rollout.Tallies{}
		for _, m := range t.members {
			if slices.Contains(campaigns, m.Campaign) && !m.Retired {
				store.AddTally(all, tallyOf(m), 1)
			}
		}
		return all, nil
	})
}
