package store

import (
	"cmp"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

// A timeline keeps eventsKept events. Older ones go eventsDropped at a time.
const (
	eventsKept    = 1000
	eventsDropped = 100
)

// Batch is all that has changed in some records.
type Batch struct {
	Devices []DeviceChange
	// Rows are new or changed. Tallies and Counts are what that and Removed do to their campaigns' sums.
	Rows
	Removed []rollout.Member
	Tallies TallyChanges
	Counts  map[CountKey]int
	// History is added or replaced, and Changes added.
	History []rollout.HistoryRow
	Changes []rollout.Change

	touched []statement.DeviceID
}

// DeviceChange is a device before and after.
type DeviceChange struct {
	ID statement.DeviceID
	// Before is nil for a new device.
	Before, After *Summary
	// Events are added to the timeline, which then ends at LastEvent and loses those up to DropEventsUpTo.
	Events                    []Numbered[Event]
	LastEvent, DropEventsUpTo int64
}

// ChangesNeeds reports whether the device's needs are others than before.
func (c DeviceChange) ChangesNeeds() bool {
	return !slices.Equal(cmp.Or(c.Before, new(Summary)).Needs, c.After.Needs)
}

// Touched is whom a write concerned.
type Touched struct {
	Devices []statement.DeviceID
	// Campaigns are those whose tallies changed.
	Campaigns []rollout.ID
	// Needs is whether the fleet's needs may have changed.
	Needs bool
}

// Touched is whom the batch concerns.
func (b Batch) Touched() Touched {
	touched := Touched{Devices: b.touched, Campaigns: b.Tallies.Campaigns()}
	touched.Needs = len(touched.Campaigns)+len(b.Counts) > 0 || slices.ContainsFunc(b.Devices, DeviceChange.ChangesNeeds)
	return touched
}

// Diff finds what has changed in records since RecordsToChange, NewRecord or the last Diff.
func Diff(records ...*Record) (Batch, error) {
	batch := Batch{Tallies: TallyChanges{}}
	for _, r := range records {
		before := batch.size()
		batch.History, batch.Changes = append(batch.History, r.history...), append(batch.Changes, r.Changes...)
		r.history, r.Changes = nil, nil
		if err := batch.addDevice(r); err != nil {
			return Batch{}, err
		}
		if batch.addRows(r); batch.size() > before {
			batch.touched = append(batch.touched, r.ID)
		}
	}
	return batch, nil
}

func (b *Batch) addDevice(r *Record) error {
	doc, err := Encode(r.Device)
	if err != nil {
		return err
	}
	after, err := summarise(r.Device, doc)
	if err != nil {
		return err
	}
	same := r.saved != nil && r.saved.Doc == after.Doc && r.saved.Columns == after.Columns
	if same && len(r.Events) == 0 {
		return nil
	}
	change := DeviceChange{ID: r.ID, Before: r.saved, After: after}
	for _, event := range r.Events {
		r.lastEvent++
		change.Events = append(change.Events, Numbered[Event]{r.lastEvent, event})
		if r.lastEvent > eventsKept && r.lastEvent%eventsDropped == 0 {
			change.DropEventsUpTo = r.lastEvent - eventsKept
		}
	}
	change.LastEvent, r.saved, r.Events = r.lastEvent, after, nil
	b.Devices = append(b.Devices, change)
	return nil
}

func (b *Batch) size() int {
	return len(b.Devices) + len(b.Members) + len(b.Removed) + len(b.Assignments)
}

func (b *Batch) addRows(r *Record) {
	for _, before := range r.savedRows.Members {
		after, stays := r.Member(before.Campaign)
		if after != before {
			b.count(before, -1)
		}
		if !stays {
			b.Removed = append(b.Removed, before)
		}
	}
	for _, member := range r.Members {
		if !slices.Contains(r.savedRows.Members, member) {
			b.Members = append(b.Members, member)
			b.count(member, 1)
		}
	}
	for _, a := range r.Assignments {
		if !slices.Contains(r.savedRows.Assignments, a) {
			b.Assignments = append(b.Assignments, a)
		}
	}
	r.savedRows = Rows{slices.Clone(r.Members), slices.Clone(r.Assignments)}
}

func (b *Batch) count(member rollout.Member, change int) {
	if !member.Retired {
		b.Tallies[TallyKey{member.Campaign, member.Wave, member.Progress}] += change
	}
	for _, key := range CountsOf(member) {
		if b.Counts == nil {
			b.Counts = map[CountKey]int{}
		}
		b.Counts[key] += change
	}
}

// Adding is a batch of new rows alone, for devices that need not be loaded.
func Adding(rows Rows) Batch {
	batch := Batch{Rows: rows, Tallies: TallyChanges{}}
	for _, member := range rows.Members {
		batch.count(member, 1)
		batch.touched = append(batch.touched, member.Device)
	}
	for _, a := range rows.Assignments {
		batch.touched = append(batch.touched, a.Device)
	}
	return batch
}
