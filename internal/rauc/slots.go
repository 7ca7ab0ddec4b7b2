package rauc

import (
	"context"
	"errors"
	"slices"
	"sort"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
)

const maxSnapshotTries = 5

// Slots implements Installer. RAUC has no call that returns everything, so the
// slots are read before and after the rest, and must not have changed.
func (c *Client) Slots(ctx context.Context) (slot.Snapshot, error) {
	rauc, err := c.service(ctx)
	if err != nil {
		return slot.Snapshot{}, err
	}
	for range maxSnapshotTries {
		completions := rauc.listener.completionCount()
		snapshot, err := rauc.snapshot(ctx)
		if err != nil {
			return slot.Snapshot{}, err
		}
		again, err := rauc.slots(ctx)
		if err != nil {
			return slot.Snapshot{}, err
		}
		if slices.Equal(snapshot.Slots, again) && completions == rauc.listener.completionCount() {
			return snapshot, nil
		}
	}
	return slot.Snapshot{}, errors.New("RAUC's slots keep changing while they are read")
}

func (s service) snapshot(ctx context.Context) (slot.Snapshot, error) {
	slots, err := s.slots(ctx)
	if err != nil {
		return slot.Snapshot{}, err
	}
	var primary string
	err = s.call(ctx, "GetPrimary").Store(&primary)
	if _, noPrimary := refusal(err); err != nil && !noPrimary {
		return slot.Snapshot{}, err
	}
	properties, err := s.properties(ctx)
	if err != nil {
		return slot.Snapshot{}, err
	}
	return slot.Snapshot{Slots: slots, Primary: slot.Name(primary), Service: s.id(), LastError: field[string](properties, "LastError")}, nil
}

// slotStatus is one slot in RAUC's own words.
type slotStatus struct {
	Name   string
	Status dictionary
}

func (s service) slotStatuses(ctx context.Context) (reported []slotStatus, err error) {
	err = s.call(ctx, "GetSlotStatus").Store(&reported)
	return reported, err
}

func (s service) slots(ctx context.Context) ([]slot.Slot, error) {
	reported, err := s.slotStatuses(ctx)
	if err != nil {
		return nil, err
	}
	slots := make([]slot.Slot, len(reported))
	for i, each := range reported {
		slots[i] = slotFrom(each.Name, each.Status)
	}
	// Package slices would add its sorting code to pawl once more for this type.
	sort.SliceStable(slots, func(i, j int) bool { return slots[i].Name < slots[j].Name })
	return slots, nil
}

func slotFrom(name string, reported dictionary) slot.Slot {
	text := func(key string) string { return field[string](reported, key) }
	status := slot.Status(text("status"))
	if status == "update" {
		// Before 1.11 a failed write leaves this word, until the service restarts.
		status = slot.Pending
	}
	return slot.Slot{
		Name:        slot.Name(name),
		Class:       slot.Class(text("class")),
		State:       slot.State(text("state")),
		Parent:      slot.Name(text("parent")),
		Bootname:    text("bootname"),
		Device:      text("device"),
		Good:        text("boot-status") == "good",
		Status:      status,
		Image:       digest.SHA256(text("sha256")),
		Version:     text("bundle.version"),
		Installs:    field[uint32](reported, "installed.count"),
		Activations: field[uint32](reported, "activated.count"),
	}
}
