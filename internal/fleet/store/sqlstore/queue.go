package sqlstore

import (
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

func (t *tx) Queue(question rollout.Question, after store.QueueCursor, limit int) ([]store.QueueItem, error) {
	if question == "" {
		return t.queue("(device, question, key) > (?, ?, ?) ORDER BY device, question, key LIMIT ?", after.Device, after.Question, after.Key, limit)
	}
	return t.queue("question = ? AND (device, key) > (?, ?) ORDER BY device, key LIMIT ?", question, after.Device, after.Key, limit)
}

func (t *tx) QueueOf(device statement.DeviceID) ([]store.QueueItem, error) {
	return t.queue("device = ? ORDER BY question, key", device)
}

func (t *tx) queue(where string, args ...any) (items []store.QueueItem, err error) {
	for scan := range t.rows("SELECT device, since, doc FROM questions WHERE "+where, args...) {
		var item store.QueueItem
		if scan(&item.Device, instant{&item.Since}, document{&item.QueueItem}) {
			items = append(items, item)
		}
	}
	return items, t.err
}
