package store

import (
	"strings"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Event is one line of a device's timeline.
type Event struct {
	// At is by the server's clock. DeviceTime is by the device's, which may be wrong.
	At         time.Time `json:"at"`
	DeviceTime time.Time `json:"device_time,omitzero"`
	// Operator is set on what an operator did; FromDevice on the device's own log.
	Operator   string `json:"operator,omitempty"`
	FromDevice bool   `json:"from_device"`
	reason.Entry
	Repeats int `json:"repeats,omitzero"`
}

// AuditEntry is one change, and who made it.
type AuditEntry struct {
	At time.Time `json:"at"`
	// Actor is an operator's name, or "server" for what the server did by itself.
	Actor string `json:"actor"`
	// Action is such as "campaign.create".
	Action  string `json:"action"`
	Subject string `json:"subject"`
	Detail  string `json:"detail,omitempty"`
}

// Numbered is an entry of a list that only grows.
type Numbered[Entry any] struct {
	Number int64
	Entry  Entry
}

// Timeline returns a device's events below a number, newest first.
func (t *Tx) Timeline(device statement.DeviceID, below int64, limit int) []Numbered[Event] {
	return numbered[Event](t, "SELECT number, doc FROM events WHERE device = ? AND number < ? ORDER BY number DESC LIMIT ?", device, below, limit)
}

// Audit returns entries of the audit log below a number, newest first.
func (t *Tx) Audit(search string, below int64, limit int) []Numbered[AuditEntry] {
	var where conditions
	where.add("number < ?", below)
	where.contains("folded", search)
	return numbered[AuditEntry](t, "SELECT number, doc FROM audit "+where.sql()+" ORDER BY number DESC LIMIT ?", where.with(limit)...)
}

// AddAudit appends to the audit log, which nothing prunes.
func (t *Tx) AddAudit(entries ...AuditEntry) {
	if len(entries) == 0 {
		return
	}
	var last int64
	for scan := range t.rows("SELECT COALESCE(MAX(number), 0) FROM audit") {
		scan(&last)
	}
	rows := make([][]any, len(entries))
	for i, entry := range entries {
		rows[i] = []any{last + 1 + int64(i), strings.ToLower(entry.Actor + "\n" + entry.Action + "\n" + entry.Subject), t.encode(entry)}
	}
	t.insert("audit (number, folded, doc)", "", rows...)
}

func numbered[Entry any](t *Tx, query string, args ...any) (entries []Numbered[Entry]) {
	for scan := range t.rows(query, args...) {
		var one Numbered[Entry]
		if scan(&one.Number, document{&one.Entry}) {
			entries = append(entries, one)
		}
	}
	return entries
}

// QueueItem is one question that waits for an operator.
type QueueItem struct {
	Device statement.DeviceID `json:"device"`
	rollout.QueueItem
	Since time.Time `json:"since"`
}

// Queue returns the items that sort after one, by device, question and key. An empty question picks all.
func (t *Tx) Queue(question rollout.Question, after QueueItem, limit int) []QueueItem {
	if question == "" {
		return t.queue("(device, question, key) > (?, ?, ?) ORDER BY device, question, key LIMIT ?", after.Device, after.Question, after.Key, limit)
	}
	return t.queue("question = ? AND (device, key) > (?, ?) ORDER BY device, key LIMIT ?", question, after.Device, after.Key, limit)
}

// QueueOf returns one device's items.
func (t *Tx) QueueOf(device statement.DeviceID) []QueueItem {
	return t.queue("device = ? ORDER BY question, key", device)
}

func (t *Tx) queue(where string, args ...any) (items []QueueItem) {
	for scan := range t.rows("SELECT device, since, doc FROM questions WHERE "+where, args...) {
		var item QueueItem
		if scan(&item.Device, instant{&item.Since}, document{&item.QueueItem}) {
			items = append(items, item)
		}
	}
	return items
}
