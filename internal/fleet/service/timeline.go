package service

import (
	"context"
	"slices"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// Timeline lists what has happened to a device, newest first.
func (s Devices) Timeline(ctx context.Context, by fleet.Operator, id statement.DeviceID, paging fleet.Paging) (fleet.Page[fleet.Event], error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (page fleet.Page[fleet.Event], err error) {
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

// Log lists the entries of a device's own log that the fleet has, newest first.
func (s Devices) Log(ctx context.Context, by fleet.Operator, id statement.DeviceID, paging fleet.Paging) (fleet.LogPage, error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (log fleet.LogPage, err error) {
		below, err := numberBefore(paging)
		if err != nil {
			return log, err
		}
		r, err := v.find(id)
		if err != nil {
			return log, err
		}
		events, err := v.eventsFromDevice(id, below, fetchSize(paging))
		page := numberedPage(paging, events, apiEvent)
		log = fleet.LogPage{Items: page.Items, Next: page.Next}
		if r.Hawkbit.Speaks {
			log.Note = "This device has a hawkBit client, which sends no log. What it says of an action is in its timeline."
		} else if r.Report != nil && !r.Report.SendsOutput {
			log.Note = "This device's agent sends no output of its hooks or health check, because it is too old. Install a release with a newer Pawl."
		}
		return log, err
	})
}

// eventsFromDevice reads a timeline until it has at least so many of the device's own events, or all.
func (v view) eventsFromDevice(id statement.DeviceID, below int64, wanted int) (found []store.Numbered[store.Event], err error) {
	for len(found) < wanted {
		events, err := v.tx.Timeline(id, below, max(wanted, fleet.DefaultPageSize))
		if err != nil || len(events) == 0 {
			return found, err
		}
		below = events[len(events)-1].Number
		found = append(found, slices.DeleteFunc(events, func(event store.Numbered[store.Event]) bool { return !event.Entry.FromDevice })...)
	}
	return found, nil
}

func apiEvent(event store.Event) fleet.Event {
	event.Entry = event.Bounded() // It may have been stored as it came.
	return fleet.Event(event)
}

// deviceEvent is an entry of a device's own log, as its timeline keeps it.
func deviceEvent(entry protocol.LogEntry, now time.Time) store.Event {
	return store.Event{At: now, DeviceTime: entry.Time, FromDevice: true, Entry: entry.Entry, Repeats: entry.Repeats}
}
