package store

import (
	"strings"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// HistoryTx holds the timelines, the audit log and the queue.
type HistoryTx interface {
	// Timeline returns a device's events below a number, newest first.
	Timeline(device statement.DeviceID, below int64, limit int) ([]Numbered[Event], error)
	// Audit returns entries below a number, newest first. search is part of an actor, action or subject, in any case.
	Audit(search string, below int64, limit int) ([]Numbered[AuditEntry], error)
	// AddAudit appends to the audit log, which nothing prunes.
	AddAudit(entries ...AuditEntry) error
	// Queue returns the items that sort after one, by device, question and key. An empty question picks all.
	Queue(question rollout.Question, after QueueCursor, limit int) ([]QueueItem, error)
	// QueueOf returns one device's items, by question and key.
	QueueOf(device statement.DeviceID) ([]QueueItem, error)
}

// Numbered is an entry of a list that only grows.
type Numbered[Entry any] struct {
	Number int64
	Entry  Entry
}

// AuditEntry is one change, and who made it.
type AuditEntry struct {
	At      time.Time `json:"at"`
	Actor   string    `json:"actor"`
	Action  string    `json:"action"`
	Subject string    `json:"subject"`
	Detail  string    `json:"detail,omitempty"`
}

// SearchText is what a search of the audit log looks in.
func (e AuditEntry) SearchText() string {
	return strings.ToLower(e.Actor + "\n" + e.Action + "\n" + e.Subject)
}

// QueueItem is one of a device's questions, and when it arose.
type QueueItem struct {
	Device statement.DeviceID
	rollout.QueueItem
	Since time.Time
}

// QueueCursor is a place in the queue. The zero value is its start.
type QueueCursor struct {
	Device statement.DeviceID
	QuestionKey
}

// Cursor is the item's place.
func (i QueueItem) Cursor() QueueCursor { return QueueCursor{i.Device, QuestionKey{i.Question, i.Key}} }
