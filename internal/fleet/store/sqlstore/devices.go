package sqlstore

import (
	"time"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

func (t *tx) Devices(ids ...statement.DeviceID) ([]store.DeviceRow, error) {
	rows := make([]store.DeviceRow, 0, len(ids))
	for scan := range t.rows(`
		SELECT d.id, d.campaign, d.floor, d.seen_at, o.last_event, o.doc, t.wave, t.progress, t.released, t.cancelled, t.bundle, t.patience
		FROM devices d JOIN dossiers o ON o.device = d.id LEFT JOIN targets t ON t.campaign = d.campaign AND t.device = d.id
		WHERE d.id IN ?`, ids) {
		var (
			row    store.DeviceRow
			member memberRow
		)
		scan(append([]any{&row.ID, &row.Campaign, &row.Floor, instant{&row.SeenAt}, &row.LastEvent, &row.Doc}, member.columns()...)...)
		if member.wave.Valid {
			row.Member = member.of(row.Campaign, row.ID)
		}
		rows = append(rows, row)
	}
	return rows, t.err
}

func (t *tx) MarkSeen(at time.Time, ids []statement.DeviceID) error {
	t.exec("UPDATE devices SET seen_at = ? WHERE id IN ? AND seen_at < ?", at, ids, at)
	return t.err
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
