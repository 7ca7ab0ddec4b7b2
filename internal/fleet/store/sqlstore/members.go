package sqlstore

import (
	"cmp"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

func (t *tx) members(from string, args ...any) (members []rollout.Member) {
	for scan := range t.rows("SELECT r.campaign, r.device, r.wave, r.progress, r.cancelled, r.from_version, r.failure, r.replaced, r.retired FROM "+from, args...) {
		var m rollout.Member
		if scan(&m.Campaign, &m.Device, &m.Wave, &m.Progress, &m.Cancelled, &m.From, &m.Failure, &m.Replaced, &m.Retired) {
			members = append(members, m)
		}
	}
	return members
}

func (t *tx) assignments(from string, args ...any) (assignments []rollout.Assignment) {
	for scan := range t.rows(`SELECT r.device, r.campaign, r.number, r.epoch, r.generation, r.tombstone,
		r.bundle, r.payload, r.version, r.made_at, r.outcome, r.attempt FROM `+from, args...) {
		var a rollout.Assignment
		if scan(&a.Device, &a.Cause, &a.Number, &a.Epoch, &a.Generation, &a.Tombstone, &a.Bundle, &a.Payload, &a.Version, instant{&a.At}, &a.Outcome, &a.Attempt) {
			a.Digest = digest.Of([]byte(a.Payload))
			assignments = append(assignments, a)
		}
	}
	return assignments
}

func (t *tx) RowsOf(devices []statement.DeviceID, reach store.Reach) (store.Rows, error) {
	if reach == store.AllRows {
		const where = " r WHERE r.device IN ?"
		return store.Rows{Members: t.members("members"+where, devices), Assignments: t.assignments("assignments"+where, devices)}, t.err
	}
	from := t.store.dialect.recentRows
	return store.Rows{Members: t.members(from("members"), devices), Assignments: t.assignments(from("assignments"), devices)}, t.err
}

func (t *tx) Members(filter store.MemberFilter, after statement.DeviceID, limit int) (members []rollout.Member, err error) {
	where := membersWhere(filter)
	where.add("device > ?", after)
	if len(filter.Among) > 0 {
		clause, args := t.isAmong("r.device", filter.Among)
		where.add(clause, args...)
	}
	if filter.Progress == nil {
		filter.Progress = rollout.StoredProgresses()
	}
	// One query for each step follows the index. One for all would sort every match.
	for _, progress := range filter.Progress {
		members = append(members, t.members("members r "+where.sql()+" AND progress = ? ORDER BY device LIMIT ?", where.with(progress, limit)...)...)
	}
	slices.SortFunc(members, func(a, b rollout.Member) int { return cmp.Compare(a.Device, b.Device) })
	return members[:min(len(members), limit)], t.err
}

// membersWhere leaves the steps to its caller.
func membersWhere(filter store.MemberFilter) (where conditions) {
	where.add("campaign = ? AND retired = 0", filter.Campaign)
	where.addIf(filter.Wave != 0, "wave = ?", filter.Wave)
	where.addIf(filter.Failure != "", "failure = ?", filter.Failure)
	return where
}

func (t *tx) HeardAmong(filter store.MemberFilter, since time.Time) (bool, error) {
	where := membersWhere(filter)
	where.add("progress IN ? AND EXISTS (SELECT 1 FROM devices d WHERE d.id = r.device AND d.seen_at >= ?)", filter.Progress, since)
	return t.number("SELECT 1 FROM members r "+where.sql()+" LIMIT 1", where.with()...) > 0, t.err
}

func (t *tx) saveRows(batch store.Batch) {
	members := make([][]any, len(batch.Members))
	for i, m := range batch.Members {
		members[i] = []any{m.Device, m.Campaign, m.Wave, m.Progress, m.Cancelled, m.From, m.Failure, m.Replaced, m.Retired}
	}
	t.insert("members (device, campaign, wave, progress, cancelled, from_version, failure, replaced, retired)",
		replacing("device, campaign", "progress", "cancelled", "from_version", "failure", "replaced", "retired"), members...)
	for _, m := range batch.Removed {
		t.exec("DELETE FROM members WHERE device = ? AND campaign = ?", m.Device, m.Campaign)
	}
	assignments := make([][]any, len(batch.Assignments))
	for i, a := range batch.Assignments {
		assignments[i] = []any{a.Device, a.Cause, a.Number, a.Epoch, int64(a.Generation), int64(a.Tombstone), a.Bundle, a.Payload, a.Version, a.At, a.Outcome, a.Attempt}
	}
	t.insert("assignments (device, campaign, number, epoch, generation, tombstone, bundle, payload, version, made_at, outcome, attempt)",
		replacing("device, campaign, number", "outcome", "attempt"), assignments...)
	var tallies [][]any
	for key, change := range batch.Tallies {
		if change != 0 {
			tallies = append(tallies, []any{key.Campaign, key.Wave, key.Progress, change})
		}
	}
	t.insert("tallies (campaign, wave, progress, n)", "ON CONFLICT (campaign, wave, progress) DO UPDATE SET n = tallies.n + excluded.n", tallies...)
}

func (t *tx) Tallies(campaigns ...rollout.ID) (map[rollout.ID]rollout.Tallies, error) {
	all := map[rollout.ID]rollout.Tallies{}
	for scan := range t.rows("SELECT campaign, wave, progress, n FROM tallies WHERE campaign IN ? AND n > 0", campaigns) {
		var (
			key store.TallyKey
			n   int
		)
		scan(&key.Campaign, &key.Wave, &key.Progress, &n)
		store.AddTally(all, key, n)
	}
	return all, t.err
}
