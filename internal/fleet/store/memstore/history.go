package memstore

import (
	"cmp"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

func (t *tx) Timeline(id statement.DeviceID, below int64, limit int) ([]store.Numbered[store.Event], error) {
	return query(t, func() (events []store.Numbered[store.Event], _ error) {
		for _, event := range slices.Backward(t.devices[id].events) {
			if event.Number < below {
				events = append(events, event)
			}
		}
		return first(limit, events), nil
	})
}

func (t *tx) Audit(search string, below int64, limit int) ([]store.Numbered[store.AuditEntry], error) {
	return query(t, func() (entries []store.Numbered[store.AuditEntry], _ error) {
		for i, entry := range slices.Backward(t.audit) {
			if number := int64(i + 1); number < below && containsFolded(entry.SearchText(), search) {
				entries = append(entries, store.Numbered[store.AuditEntry]{Number: number, Entry: entry})
			}
		}
		return first(limit, entries), nil
	})
}

func (t *tx) AddAudit(entries ...store.AuditEntry) error {
	return t.exec(func() error {
		t.audit = append(t.audit, entries...)
		return nil
	})
}

func (t *tx) Queue(question rollout.Question, after store.QueueCursor, limit int) ([]store.QueueItem, error) {
	after.Question = cmp.Or(question, after.Question)
	return query(t, func() ([]store.QueueItem, error) {
		return first(limit, t.queueWhere(func(at store.QueueCursor) bool {
			return at.Question == cmp.Or(question, at.Question) && compareCursors(at, after) > 0
		})), nil
	})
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
