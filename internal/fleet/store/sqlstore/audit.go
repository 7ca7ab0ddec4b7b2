package sqlstore

import (
	"strings"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

func (t *tx) Timeline(device statement.DeviceID, below int64, limit int) ([]store.Numbered[store.Event], error) {
	return numbered[store.Event](t, "SELECT number, doc FROM events WHERE device = ? AND number < ? ORDER BY number DESC LIMIT ?", device, below, limit)
}

func (t *tx) Audit(filter store.AuditFilter, below int64, limit int) ([]store.Numbered[store.AuditEntry], error) {
	var where conditions
	where.add("number < ?", below)
	where.contains("folded", filter.Search)
	where.addIf(filter.Actor != "", "actor = ?", strings.ToLower(filter.Actor))
	where.addIf(filter.Device != "", "device = ?", filter.Device)
	if len(filter.Among) > 0 {
		// The action starts a line of folded. So may a subject, which the caller has to tell apart.
		clause, args := t.isAmong("audit.device", filter.Among)
		where.add("(device = '' AND folded LIKE ? OR "+clause+")", append([]any{"%\n" + store.CampaignActions + "%"}, args...)...)
	}
	return numbered[store.AuditEntry](t, "SELECT number, doc FROM audit "+where.sql()+" ORDER BY number DESC LIMIT ?", where.with(limit)...)
}

func (t *tx) AddAudit(entries ...store.AuditEntry) error {
	if len(entries) == 0 {
		return t.err
	}
	last := t.number("SELECT COALESCE(MAX(number), 0) FROM audit")
	rows := make([][]any, len(entries))
	for i, entry := range entries {
		rows[i] = auditRow(last+1+int64(i), entry, t.encode(entry))
	}
	t.insert(auditColumns, "", rows...)
	return t.err
}

const auditColumns = "audit (number, folded, actor, device, doc)"

func auditRow(number int64, entry store.AuditEntry, doc string) []any {
	return []any{number, entry.SearchText(), strings.ToLower(entry.Actor), entry.Device(), doc}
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
