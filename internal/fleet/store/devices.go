package store

import (
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// DeviceTx holds the devices, and what is derived from each for lists and sums.
type DeviceTx interface {
	// Devices returns, in any order, those that exist among these. Records decodes them.
	Devices(ids ...statement.DeviceID) ([]DeviceRow, error)
	// Save writes what Diff found. now is when any new question arose.
	Save(now time.Time, batch Batch) error
	// MarkSeen notes idle check-ins. It changes nothing that a replica keeps.
	MarkSeen(at time.Time, ids []statement.DeviceID) error
	// Due lists the devices whose DueAt is set and not after a time, the earliest first.
	Due(by time.Time, limit int) ([]statement.DeviceID, error)
	// FindDevices returns ids in order.
	FindDevices(filter DeviceFilter, after statement.DeviceID, limit int) ([]statement.DeviceID, error)
	// DevicesBySeen returns them in order of last contact, and then of id. after is nil at the start.
	DevicesBySeen(filter DeviceFilter, newestFirst bool, after *Contact, limit int) ([]Contact, error)
	// CountMatching stops counting at the limit.
	CountMatching(filter DeviceFilter, limit int) (int, error)
	// Candidates lists, in order of id, the devices that meet a selector and are neither revoked nor retired.
	Candidates(rollout.Selector) ([]rollout.Candidate, error)
	// Counts returns up to MaxCounts sums of a kind, the highest first, and then by name.
	Counts(CountKind) ([]Count[string], error)
	// Issued reports whether a statement that is no assignment was given out: a reconcile statement, or an intent of schema 1.
	Issued(digest.SHA256) (bool, error)
}

// DeviceRow is a device as it is stored.
type DeviceRow struct {
	ID            statement.DeviceID
	Oldest        rollout.ID
	SeenAt, DueAt time.Time
	// LastEvent is the number of the last event in its timeline.
	LastEvent int64
	// Doc is the rest of rollout.Device.
	Doc string
}

// Decode makes a device of the row.
func (row DeviceRow) Decode() (*rollout.Device, error) {
	device, err := Decode[rollout.Device](row.Doc)
	device.Oldest, device.SeenAt, device.DueAt = row.Oldest, row.SeenAt, row.DueAt
	device.Bound()
	return &device, err
}

// DeviceFilter picks devices. Its parts add up.
type DeviceFilter struct {
	// Search is part of an id, in any case.
	Search           string
	Selector         rollout.Selector
	Condition        rollout.Condition
	Attention, Ahead bool
	// Epochs picks all if it is nil.
	Epochs []statement.Epoch
	Need   rollout.NeedID
	// SeenBefore also picks those that were never seen.
	SeenBefore, SeenSince time.Time
	// WithRetired adds the retired devices, which only their Condition picks otherwise.
	WithRetired bool
}

// HidesRetired reports whether the filter leaves out retired devices.
func (f DeviceFilter) HidesRetired() bool { return f.Condition == "" && !f.WithRetired }

// Contact is when a device was last heard, or zero.
type Contact struct {
	At     time.Time
	Device statement.DeviceID
}
