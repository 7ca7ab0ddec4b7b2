package store

import (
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
	// Members are new or changed, and Tallies is what that does to their campaigns' counts.
	Members []rollout.Member
	Tallies TallyChanges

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

// Touched is whom a write concerned.
type Touched struct {
	Devices []statement.DeviceID
	// Campaigns are those whose tallies changed.
	Campaigns []rollout.ID
}

// Touched is whom the batch concerns.
func (b Batch) Touched() Touched {
	return Touched{Devices: b.touched, Campaigns: b.Tallies.Campaigns()}
}

// Diff finds what has changed in records since RecordsToChange, NewRecord or the last Diff.
func Diff(records ...*Record) (Batch, error) {
	batch := Batch{Tallies: TallyChanges{}}
	for _, r := range records {
		before := len(batch.Devices) + len(batch.Members)
		if err := batch.addDevice(r); err != nil {
			return Batch{}, err
		}
		if batch.addMembers(r); len(batch.Devices)+len(batch.Members) > before {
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

func (b *Batch) addMembers(r *Record) {
	for id, member := range r.Members {
		before, existed := r.savedMembers[id]
		if member == before {
			continue
		}
		if existed {
			b.Tallies[TallyKey{id, before.Wave, before.Progress}]--
		}
		b.Tallies[TallyKey{id, member.Wave, member.Progress}]++
		b.Members, r.savedMembers[id] = append(b.Members, member), member
	}
}
