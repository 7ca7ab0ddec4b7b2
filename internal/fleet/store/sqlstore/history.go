package sqlstore

import (
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

func (t *tx) History(filter store.HistoryFilter, below *store.HistoryCursor, limit int) ([]rollout.HistoryRow, error) {
	var where conditions
	where.add("h.at >= ?", filter.Since)
	where.addIf(!filter.Before.IsZero(), "h.at < ?", filter.Before)
	if below != nil {
		where.add("(h.at, h.device, h.number) < (?, ?, ?)", below.At, below.Device, below.Number)
	}
	where.addIf(filter.Device != "", "h.device = ?", filter.Device)
	where.addIf(filter.Campaign != 0, "h.campaign = ?", filter.Campaign)
	if len(filter.Selector) > 0 {
		t.ofDevices(&where, store.DeviceFilter{Selector: filter.Selector, WithRetired: true})
	}
	return documents[rollout.HistoryRow](t, "SELECT h.doc FROM history h "+where.sql()+" ORDER BY h.at DESC, h.device DESC, h.number DESC LIMIT ?", where.with(limit)...)
}

// ofDevices names a few devices, whose rows are then sorted. The rows of many are left to a scan by time, which soon has a page.
func (t *tx) ofDevices(where *conditions, filter store.DeviceFilter) {
	const many = 500
	if ids, _ := t.FindDevices(filter, "", many); len(ids) < many {
		where.add("h.device IN ?", ids)
		return
	}
	clause, args := t.isAmong("h.device", filter.Selector)
	where.add(clause, args...)
}

// HistoryOf asks by device alone and sifts the keys, since two lists would make the database try each pair.
func (t *tx) HistoryOf(devices []statement.DeviceID, keys []string) ([]rollout.HistoryRow, error) {
	return documents[rollout.HistoryRow](t, "SELECT doc FROM history WHERE device IN ? AND key || '' IN ?", devices, keys)
}

func (t *tx) ChangesOf(devices []statement.DeviceID) (changes []rollout.Change, err error) {
	for scan := range t.rows("SELECT device, at, version, bundle, heard_before FROM runs WHERE device IN ? ORDER BY device, at", devices) {
		var c rollout.Change
		if scan(&c.Device, instant{&c.At}, &c.Version, &c.Bundle, instant{&c.HeardBefore}) {
			changes = append(changes, c)
		}
	}
	return changes, t.err
}

func (t *tx) saveHistory(batch store.Batch) {
	var rows, changes [][]any
	for _, row := range batch.History {
		rows = append(rows, []any{row.Device, row.Key, row.Number, row.At, row.Campaign, t.encode(row)})
	}
	t.insert("history (device, key, number, at, campaign, doc)", replacing("device, key", "at", "doc"), rows...)
	for i, c := range batch.Changes {
		// One statement may not write a row twice.
		if next := batch.Changes[min(i+1, len(batch.Changes)-1)]; i+1 == len(batch.Changes) || next.Device != c.Device || !next.At.Equal(c.At) {
			changes = append(changes, []any{c.Device, c.At, c.Version, c.Bundle, c.HeardBefore})
		}
	}
	t.insert("runs (device, at, version, bundle, heard_before)", replacing("device, at", "version", "bundle", "heard_before"), changes...)
}
