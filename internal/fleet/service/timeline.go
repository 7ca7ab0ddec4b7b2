package service

import (
	"context"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// Timeline lists what has happened to a device, newest first.
func (s Devices) Timeline(ctx context.Context, by fleet.Operator, id statement.DeviceID, paging fleet.Paging) (fleet.Page[fleet.Event], error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (page fleet.Page[fleet.Event], err error) {
		below, err := numberBefore(paging)
		if err != nil {
			return page, err
		}
		events, err := v.tx.Timeline(id, below, fetchSize(paging))
		if err == nil && len(events) == 0 {
			_, err = v.find(id)
		}
		return numberedPage(paging, events, apiEvent), err
	})
}

func apiEvent(event store.Event) fleet.Event {
	event.Reason = event.Redacted() // It may have been stored as it came.
	return fleet.Event(event)
}

// deviceEvent is an entry of a device's own log, as its timeline keeps it.
func deviceEvent(entry protocol.LogEntry, now time.Time) store.Event {
	return store.Event{At: now, DeviceTime: entry.Time, FromDevice: true, Entry: entry.Entry, Repeats: entry.Repeats}
}
