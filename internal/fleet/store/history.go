package store

import (
	"reflect"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// HistoryTx holds what was installed, and what ran. DeviceTx.Save writes both, and nothing prunes them.
type HistoryTx interface {
	// History returns rows newest first. below is nil at the start.
	History(filter HistoryFilter, below *HistoryCursor, limit int) ([]rollout.HistoryRow, error)
	// HistoryOf returns, in any order, the rows that have one of these devices and one of these keys.
	HistoryOf(devices []statement.DeviceID, keys []string) ([]rollout.HistoryRow, error)
	// ChangesOf returns those of some devices, by device and time.
	ChangesOf(devices []statement.DeviceID) ([]rollout.Change, error)
}

// HistoryFilter picks rows. Its parts add up.
type HistoryFilter struct {
	// Selector is asked of each device as it is now.
	Selector rollout.Selector
	Device   statement.DeviceID
	Campaign rollout.ID
	// Since and Before bound the time of the result, unless they are zero.
	Since, Before time.Time
}

// HistoryCursor is a row's place in the history.
type HistoryCursor struct {
	At     time.Time
	Device statement.DeviceID
	Number int
}

// CursorOf is the place of a row.
func CursorOf(row rollout.HistoryRow) HistoryCursor {
	return HistoryCursor{row.At, row.Device, row.Number}
}

// MergeHistory turns the news of some records into rows for Diff, with one query.
func MergeHistory(tx HistoryTx, records ...*Record) error {
	var (
		devices []statement.DeviceID
		keys    []string
	)
	for _, r := range records {
		for _, news := range r.News {
			devices, keys = append(devices, r.ID), append(keys, news.Key)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	found, err := tx.HistoryOf(devices, keys)
	type rowKey struct {
		device statement.DeviceID
		key    string
	}
	stored := map[rowKey]*rollout.HistoryRow{}
	for i, row := range found {
		stored[rowKey{row.Device, row.Key}] = &found[i]
	}
	for _, r := range records {
		for _, news := range r.News {
			before := stored[rowKey{r.ID, news.Key}]
			if row, keep := r.Merge(before, news); keep && !reflect.DeepEqual(before, &row) {
				stored[rowKey{r.ID, row.Key}] = &row
				r.history = append(slices.DeleteFunc(r.history, func(earlier rollout.HistoryRow) bool { return earlier.Key == row.Key }), row)
			}
		}
		r.News = nil
	}
	return err
}
