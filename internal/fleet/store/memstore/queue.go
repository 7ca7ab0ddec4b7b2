package memstore

import (
	"cmp"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

func (t *tx) Queue(question rollout.Question, after store.QueueCursor, limit int) ([]store.QueueItem, error) {
	return t.QueueAmong(nil, question, after, limit)
}

func (t *tx) QueueOf(id statement.DeviceID) ([]store.QueueItem, error) {
	return query(t, func() ([]store.QueueItem, error) {
		return t.queueWhere(func(at store.QueueCursor) bool { return at.Device == id }), nil
	})
}

func (t *tx) queueWhere(pick func(store.QueueCursor) bool) (items []store.QueueItem) {
	for id, d := range t.devices {
		for key, question := range d.Questions {
			if item := (store.QueueItem{Device: id, QueueItem: question, Since: d.askedAt[key]}); pick(item.Cursor()) {
				items = append(items, item)
			}
		}
	}
	slices.SortFunc(items, func(a, b store.QueueItem) int { return compareCursors(a.Cursor(), b.Cursor()) })
	return items
}

func compareCursors(a, b store.QueueCursor) int {
	return cmp.Or(cmp.Compare(a.Device, b.Device), cmp.Compare(a.Question, b.Question), cmp.Compare(a.Key, b.Key))
}
