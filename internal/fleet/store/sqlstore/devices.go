package sqlstore

import (
	"time"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

func (t *tx) Devices(ids ...statement.DeviceID) ([]store.DeviceRow, error) {
	rows := make([]store.DeviceRow, 0, len(ids))
	for scan := range t.rows("SELECT d.id, d.oldest, d.seen_at, d.due_at, o.last_event, o.doc FROM devices d JOIN dossiers o ON o.device = d.id WHERE d.id IN ?", ids) {
		var row store.DeviceRow
		if scan(&row.ID, &row.Oldest, instant{&row.SeenAt}, instant{&row.DueAt}, &row.LastEvent, &row.Doc) {
			rows = append(rows, row)
		}
	}
	return rows, t.err
}

func (t *tx) MarkSeen(at time.Time, ids []statement.DeviceID) error {
	t.exec("UPDATE devices SET seen_at = ? WHERE id IN ? AND seen_at < ?", at, ids, at)
	return t.err
}

func (t *tx) Due(by time.Time, limit int) ([]statement.DeviceID, error) {
	ids := column[statement.DeviceID](t, "SELECT id FROM devices WHERE due_at > 0 AND due_at <= ? ORDER BY due_at, id LIMIT ?", by, limit)
	return ids, t.err
}

func (t *tx) Counts(kind store.CountKind) (counts []store.Count[string], err error) {
	for scan := range t.rows("SELECT name, n FROM counts WHERE kind = ? AND n > 0 ORDER BY n DESC, name LIMIT ?", kind, store.MaxCounts) {
		var count store.Count[string]
		scan(&count.Name, &count.Devices)
		counts = append(counts, count)
	}
	return counts, t.err
}

func (t *tx) Issued(sum digest.SHA256) (bool, error) {
	found := column[string](t, "SELECT digest FROM issued WHERE digest = ?", sum)
	return len(found) > 0, t.err
}
