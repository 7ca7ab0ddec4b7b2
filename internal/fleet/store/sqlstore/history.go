package sqlstore

import (
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

func (t *tx) Timeline(device statement.DeviceID, below int64, limit int) ([]store.Numbered[store.Event], error) {
	return numbered[store.Event](t, "SELECT number, doc FROM events WHERE device = ? AND number < ? ORDER BY number DESC LIMIT ?", device, below, limit)
}

func (t *tx) Audit(search string, below int64, limit int) ([]store.Numbered[store.AuditEntry], error) {
	var where conditions
	where.add("number < ?", below)
	where.contains("folded", search)
	return numbered[store.AuditEntry](t, "SELECT number, doc FROM audit "+where.sql()+" ORDER BY number DESC LIMIT ?", where.with(limit)...)
}

func (t *tx) AddAudit(entries ...store.AuditEntry) error {
	if len(entries) == 0 {
		return t.err
	}
	var last int64
	for scan := range t.rows("SELECT COALESCE(MAX(number), 0) FROM audit") {
		scan(&last)
	}
	rows := make([][]any, len(entries))
	for i, entry := range entries {
		rows[i] = []any{last + 1 + int64(i), entry.SearchText(), t.encode(entry)}
	}
	t.insert("audit (number, folded, doc)", "", rows...)
	return t.err
}

func numbered[Entry any](t *tx, query string, args ...any) (entries []store.Numbered[Entry], err error) {
	for scan := range t.rows(query, args...) {
		var one store.Numbered[Entry]
		if scan(&one.Number, document{&one.Entry}) {
			entries = append(entries, one)
		}
	}
	return entries, t.err
}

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
