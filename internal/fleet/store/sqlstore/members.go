package sqlstore

import (
	"cmp"
	"database/sql"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

const membersTable = "targets (campaign, device, wave, progress, released, cancelled, bundle, patience)"

func memberValues(m rollout.Member) []any {
	return []any{m.Campaign, m.Device, m.Wave, m.Progress, m.Released, m.Cancelled, m.Bundle, m.SilenceTimeout.Milliseconds()}
}

// memberRow scans a member that an outer join may not have found.
type memberRow struct {
	wave, silenceTimeout sql.NullInt64
	progress, bundle     sql.NullString
	released, cancelled  sql.NullBool
}

func (r *memberRow) columns() []any {
	return []any{&r.wave, &r.progress, &r.released, &r.cancelled, &r.bundle, &r.silenceTimeout}
}

func (r *memberRow) of(campaign rollout.ID, device statement.DeviceID) rollout.Member {
	return rollout.Member{
		Campaign: campaign, Device: device, Wave: int(r.wave.Int64), Progress: rollout.Progress(r.progress.String),
		Released: r.released.Bool, Cancelled: r.cancelled.Bool, Bundle: digest.SHA256(r.bundle.String),
		SilenceTimeout: time.Duration(r.silenceTimeout.Int64) * time.Millisecond,
	}
}

func (t *tx) members(clauses string, args ...any) (members []rollout.Member, err error) {
	for scan := range t.rows("SELECT campaign, device, wave, progress, released, cancelled, bundle, patience FROM targets "+clauses, args...) {
		var (
			campaign rollout.ID
			device   statement.DeviceID
			row      memberRow
		)
		if scan(append([]any{&campaign, &device}, row.columns()...)...) {
			members = append(members, row.of(campaign, device))
		}
	}
	return members, t.err
}

func (t *tx) MembersAmong(campaigns []rollout.ID, devices []statement.DeviceID) ([]rollout.Member, error) {
	return t.members("WHERE campaign IN ? AND device IN ?", campaigns, devices)
}

func (t *tx) Members(filter store.MemberFilter, after statement.DeviceID, limit int) (members []rollout.Member, err error) {
	var where conditions
	where.add("campaign = ? AND device > ?", filter.Campaign, after)
	if filter.Wave != 0 {
		where.add("wave = ?", filter.Wave)
	}
	if filter.Progress == nil {
		return t.members(where.sql()+" ORDER BY device LIMIT ?", where.with(limit)...)
	}
	// One query for each step follows the index. One for all would sort every match.
	for _, progress := range filter.Progress {
		found, err := t.members(where.sql()+" AND progress = ? ORDER BY device LIMIT ?", where.with(progress, limit)...)
		if err != nil {
			return nil, err
		}
		members = append(members, found...)
	}
	slices.SortFunc(members, func(a, b rollout.Member) int { return cmp.Compare(a.Device, b.Device) })
	return members[:min(len(members), limit)], t.err
}

func (t *tx) Overdue(now, listeningSince time.Time, limit int) ([]rollout.Member, error) {
	return t.members("WHERE patience > 0 AND patience < ? AND (SELECT seen_at FROM devices WHERE id = targets.device) + patience < ? LIMIT ?",
		now.Sub(listeningSince).Milliseconds(), now, limit)
}

func (t *tx) saveMembers(members []rollout.Member) {
	rows := make([][]any, len(members))
	for i, member := range members {
		rows[i] = memberValues(member)
	}
	t.insert(membersTable, replacing("campaign, device", "progress", "released", "cancelled", "bundle", "patience"), rows...)
}

func (t *tx) AddMembers(campaign rollout.ID, waves [][]statement.DeviceID) error {
	type place struct {
		device statement.DeviceID
		wave   int
	}
	var places []place
	tallies := store.TallyChanges{}
	for i, wave := range waves {
		tallies[store.TallyKey{Campaign: campaign, Wave: i + 1, Progress: rollout.Pending}] = len(wave)
		for _, device := range wave {
			places = append(places, place{device, i + 1})
		}
	}
	// In the order of the key, each row lands on the page of the one before.
	slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.device, b.device) })
	for chunk := range slices.Chunk(places, 10_000) {
		rows := make([][]any, len(chunk))
		for i, p := range chunk {
			rows[i] = memberValues(rollout.Member{Campaign: campaign, Device: p.device, Wave: p.wave, Progress: rollout.Pending})
		}
		t.insert(membersTable, "", rows...)
	}
	t.addTallies(tallies)
	return t.err
}

func (t *tx) Release(campaign rollout.ID, wave int) (store.Touched, error) {
	devices := column[statement.DeviceID](t, `
		UPDATE devices SET campaign = ?, floor = ?
		WHERE id IN (SELECT device FROM targets WHERE campaign = ? AND progress = 'pending' AND wave = ?) AND floor < ? AND condition <> 'revoked'
		RETURNING id`, campaign, campaign, campaign, wave, campaign)
	slices.Sort(devices)
	released := t.exec("UPDATE targets SET progress = 'released', released = 1 WHERE campaign = ? AND device IN ?", campaign, devices)
	dropped := t.exec("UPDATE targets SET progress = 'dropped' WHERE campaign = ? AND progress = 'pending' AND wave = ?", campaign, wave)
	tallies, pending := store.TallyChanges{}, store.TallyKey{Campaign: campaign, Wave: wave, Progress: rollout.Pending}
	tallies.Move(pending, rollout.Released, int(released))
	tallies.Move(pending, rollout.Dropped, int(dropped))
	for _, progress := range rollout.NotBegun() {
		for _, older := range column[rollout.ID](t, "SELECT DISTINCT campaign FROM tallies WHERE campaign < ? AND progress = ? AND n > 0", campaign, progress) {
			for _, itsWave := range column[int](t, `
				UPDATE targets SET progress = 'dropped'
				WHERE campaign = ? AND progress = ? AND (SELECT campaign FROM devices WHERE id = targets.device) = ?
				RETURNING wave`, older, progress, campaign) {
				tallies.Move(store.TallyKey{Campaign: older, Wave: itsWave, Progress: progress}, rollout.Dropped, 1)
			}
		}
	}
	t.addTallies(tallies)
	return store.Touched{Devices: devices, Campaigns: tallies.Campaigns()}, t.err
}

func (t *tx) addTallies(changes store.TallyChanges) {
	var rows [][]any
	for key, change := range changes {
		if change != 0 {
			rows = append(rows, []any{key.Campaign, key.Wave, key.Progress, change})
		}
	}
	t.insert("tallies (campaign, wave, progress, n)", "ON CONFLICT (campaign, wave, progress) DO UPDATE SET n = tallies.n + excluded.n", rows...)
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
