package store

import (
	"cmp"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

const targetsTable = "targets (campaign, device, wave, progress, released, cancelled, bundle, patience)"

func targetValues(t rollout.Member) []any {
	return []any{t.Campaign, t.Device, t.Wave, t.Progress, t.Released, t.Cancelled, t.Bundle, t.SilenceTimeout.Milliseconds()}
}

type tallyKey struct {
	campaign rollout.ID
	wave     int
	progress rollout.Progress
}

// addTallies returns the campaigns that it changed.
func (t *Tx) addTallies(deltas map[tallyKey]int) (campaigns []rollout.ID) {
	var rows [][]any
	for key, delta := range deltas {
		if delta != 0 {
			rows, campaigns = append(rows, []any{key.campaign, key.wave, key.progress, delta}), append(campaigns, key.campaign)
		}
	}
	t.insert("tallies (campaign, wave, progress, n)", "ON CONFLICT (campaign, wave, progress) DO UPDATE SET n = tallies.n + excluded.n", rows...)
	slices.Sort(campaigns)
	return slices.Compact(campaigns)
}

// Tallies returns the counts of these campaigns.
func (t *Tx) Tallies(campaigns ...rollout.ID) map[rollout.ID]rollout.Tallies {
	all := map[rollout.ID]rollout.Tallies{}
	for scan := range t.rows("SELECT campaign, wave, progress, n FROM tallies WHERE campaign IN ? AND n > 0", campaigns) {
		var (
			key tallyKey
			n   int
		)
		scan(&key.campaign, &key.wave, &key.progress, &n)
		if all[key.campaign] == nil {
			all[key.campaign] = rollout.Tallies{}
		}
		if all[key.campaign][key.wave] == nil {
			all[key.campaign][key.wave] = rollout.Counts{}
		}
		all[key.campaign][key.wave][key.progress] = n
	}
	return all
}

// AddMembers puts devices into a new campaign's waves, all of them pending.
func (t *Tx) AddMembers(campaign rollout.ID, waves [][]statement.DeviceID) {
	type place struct {
		device statement.DeviceID
		wave   int
	}
	var places []place
	deltas := map[tallyKey]int{}
	for i, wave := range waves {
		deltas[tallyKey{campaign, i + 1, rollout.Pending}] = len(wave)
		for _, device := range wave {
			places = append(places, place{device, i + 1})
		}
	}
	// In the order of the key, each row lands on the page of the one before.
	slices.SortFunc(places, func(a, b place) int { return cmp.Compare(a.device, b.device) })
	for chunk := range slices.Chunk(places, 10_000) {
		rows := make([][]any, len(chunk))
		for i, p := range chunk {
			rows[i] = targetValues(rollout.Member{Campaign: campaign, Device: p.device, Wave: p.wave, Progress: rollout.Pending})
		}
		t.insert(targetsTable, "", rows...)
	}
	t.addTallies(deltas)
}

// Release opens a wave: it is rollout.Device.Release for each pending device that
// no newer campaign has taken. Older campaigns lose those that had not begun to install.
func (t *Tx) Release(campaign rollout.ID, wave int) (saved Saved) {
	saved.Devices = column[statement.DeviceID](t, `
		UPDATE devices SET campaign = ?, floor = ?
		WHERE id IN (SELECT device FROM targets WHERE campaign = ? AND progress = 'pending' AND wave = ?) AND floor < ? AND condition <> 'revoked'
		RETURNING id`, campaign, campaign, campaign, wave, campaign)
	slices.Sort(saved.Devices)
	released := t.exec("UPDATE targets SET progress = 'released', released = 1 WHERE campaign = ? AND device IN ?", campaign, saved.Devices)
	dropped := t.exec("UPDATE targets SET progress = 'dropped' WHERE campaign = ? AND progress = 'pending' AND wave = ?", campaign, wave)
	deltas := map[tallyKey]int{
		{campaign, wave, rollout.Pending}:  -int(released + dropped),
		{campaign, wave, rollout.Released}: int(released),
		{campaign, wave, rollout.Dropped}:  int(dropped),
	}
	for _, progress := range []rollout.Progress{rollout.Released, rollout.Accepted} {
		for _, older := range column[rollout.ID](t, "SELECT DISTINCT campaign FROM tallies WHERE campaign < ? AND progress = ? AND n > 0", campaign, progress) {
			for _, itsWave := range column[int](t, `
				UPDATE targets SET progress = 'dropped'
				WHERE campaign = ? AND progress = ? AND (SELECT campaign FROM devices WHERE id = targets.device) = ?
				RETURNING wave`, older, progress, campaign) {
				deltas[tallyKey{older, itsWave, progress}]--
				deltas[tallyKey{older, itsWave, rollout.Dropped}]++
			}
		}
	}
	saved.Campaigns = t.addTallies(deltas)
	return saved
}

// MemberFilter picks targets of one campaign.
type MemberFilter struct {
	Campaign rollout.ID
	// Wave and Progress pick all if they are zero.
	Wave     int
	Progress []rollout.Progress
}

// Members returns targets in order of device.
func (t *Tx) Members(filter MemberFilter, after statement.DeviceID, limit int) []rollout.Member {
	var where conditions
	where.add("campaign = ? AND device > ?", filter.Campaign, after)
	if filter.Wave != 0 {
		where.add("wave = ?", filter.Wave)
	}
	if filter.Progress == nil {
		return t.targets(where.sql()+" ORDER BY device LIMIT ?", where.with(limit)...)
	}
	// One query for each step follows the index. One for all would sort every match.
	var targets []rollout.Member
	for _, progress := range filter.Progress {
		targets = append(targets, t.targets(where.sql()+" AND progress = ? ORDER BY device LIMIT ?", where.with(progress, limit)...)...)
	}
	slices.SortFunc(targets, func(a, b rollout.Member) int { return cmp.Compare(a.Device, b.Device) })
	return targets[:min(len(targets), limit)]
}

// Overdue lists targets whose devices have been silent for longer than they may.
// Silence counts from listeningSince at the earliest.
func (t *Tx) Overdue(now, listeningSince time.Time, limit int) []rollout.Member {
	return t.targets("WHERE patience > 0 AND patience < ? AND (SELECT seen_at FROM devices WHERE id = targets.device) + patience < ? LIMIT ?",
		now.Sub(listeningSince).Milliseconds(), now, limit)
}
