package memstore

import (
	"cmp"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

func compareRows(a, b store.HistoryCursor) int {
	return cmp.Or(a.At.Compare(b.At), cmp.Compare(a.Device, b.Device), cmp.Compare(a.Number, b.Number))
}

func (t *tx) History(filter store.HistoryFilter, below *store.HistoryCursor, limit int) ([]rollout.HistoryRow, error) {
	return query(t, func() (rows []rollout.HistoryRow, err error) {
		ids, err := t.selected(filter.Selector)
		for _, id := range ids {
			for _, row := range t.devices[id].history {
				inTime := !row.At.Before(filter.Since) && (filter.Before.IsZero() || row.At.Before(filter.Before))
				picked := id == cmp.Or(filter.Device, id) && row.Campaign == cmp.Or(filter.Campaign, row.Campaign)
				if inTime && picked && (below == nil || compareRows(store.CursorOf(row), *below) < 0) {
					rows = append(rows, row)
				}
			}
		}
		slices.SortFunc(rows, func(a, b rollout.HistoryRow) int { return compareRows(store.CursorOf(b), store.CursorOf(a)) })
		return first(limit, rows), err
	})
}

func (t *tx) HistoryOf(devices []statement.DeviceID, keys []string) ([]rollout.HistoryRow, error) {
	return query(t, func() (rows []rollout.HistoryRow, _ error) {
		for _, id := range slices.Compact(slices.Sorted(slices.Values(devices))) {
			rows = append(rows, t.devices[id].history...)
		}
		return slices.DeleteFunc(rows, func(row rollout.HistoryRow) bool { return !slices.Contains(keys, row.Key) }), nil
	})
}

func (t *tx) ChangesOf(devices []statement.DeviceID) ([]rollout.Change, error) {
	return query(t, func() (changes []rollout.Change, _ error) {
		for _, id := range slices.Sorted(slices.Values(devices)) {
			changes = append(changes, t.devices[id].changes...)
		}
		return changes, nil
	})
}

func (t *tx) saveHistory(batch store.Batch) {
	for _, row := range batch.History {
		d := t.devices[row.Device]
		d.history = append(slices.DeleteFunc(slices.Clone(d.history), func(old rollout.HistoryRow) bool { return old.Key == row.Key }), row)
		t.devices[row.Device] = d
	}
	for _, change := range batch.Changes {
		d := t.devices[change.Device]
		d.changes = append(slices.DeleteFunc(slices.Clone(d.changes), func(old rollout.Change) bool { return old.At.Equal(change.At) }), change)
		slices.SortFunc(d.changes, func(a, b rollout.Change) int { return a.At.Compare(b.At) })
		t.devices[change.Device] = d
	}
}
