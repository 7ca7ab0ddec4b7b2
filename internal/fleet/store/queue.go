package store

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// QueueTx holds the questions that devices ask. DeviceTx.Save writes them.
type QueueTx interface {
	// Queue returns the items that sort after one, by device, question and key. An empty question picks all.
	Queue(question rollout.Question, after QueueCursor, limit int) ([]QueueItem, error)
	// QueueOf returns one device's items, by question and key.
	QueueOf(device statement.DeviceID) ([]QueueItem, error)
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
