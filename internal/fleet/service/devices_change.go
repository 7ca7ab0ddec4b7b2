package service

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/dustin/go-humanize/english"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Change labels, retires or brings back many devices, a batch in each commit. Asking again changes nothing more.
func (s Devices) Change(ctx context.Context, by fleet.Operator, asked fleet.DeviceChange) (done fleet.Changed, err error) {
	if err := cmp.Or(requireToChange(by, operateInScope), checkChange(asked)); err != nil {
		return done, err
	}
	ids, err := readAs(ctx, s.core, by, operateInScope, func(v view) ([]statement.DeviceID, error) { return v.selection(asked) })
	if err != nil {
		return done, err
	}
	ctx = context.WithoutCancel(ctx) // A proxy's time limit must not leave half a selection.
	for batch := range slices.Chunk(ids, jobBatch) {
		changed, err := writeBatchAs(ctx, s.core, by, operateInScope, func(c *change) (int, error) { return c.changeBatch(batch, asked) })
		if finished := done.Changed + done.Unchanged; err != nil && finished > 0 {
			return done, s.stoppedMidway(fmt.Sprintf("the first %d of %d devices are done", finished, len(ids)), err)
		} else if err != nil {
			return done, err
		}
		done.Changed, done.Unchanged = done.Changed+changed, done.Unchanged+len(batch)-changed
	}
	return done, nil
}

func checkChange(asked fleet.DeviceChange) error {
	switch refuse := reason.BadRequest.Because; {
	case (len(asked.Devices) == 0) == (asked.Among == ""):
		return refuse("the change must name devices or a filter, and not both").Then("for every device, give the selector all")
	case asked.Retired == nil && len(asked.Set)+len(asked.Remove) == 0:
		return refuse("the change sets no label, removes none, and retires nothing")
	}
	return rollout.CheckLabels(asked.Set)
}

// selection lists the devices of a change, which must all exist, and be as many as its operator saw.
func (v view) selection(asked fleet.DeviceChange) ([]statement.DeviceID, error) {
	if asked.Among == "" {
		ids := slices.Compact(slices.Sorted(slices.Values(asked.Devices)))
		rows, err := v.tx.Devices(ids...)
		for _, id := range ids {
			if err == nil && !slices.ContainsFunc(rows, func(row store.DeviceRow) bool { return row.ID == id }) {
				err = noDevice(id)
			}
		}
		return ids, err
	}
	var condition rollout.Condition
	if bringsBack := asked.Retired != nil && !*asked.Retired; bringsBack {
		condition = rollout.ConditionRetired
	}
	ids, err := v.among(asked.Among, condition)
	switch matches := english.Plural(len(ids), "device", ""); {
	case err != nil:
		return nil, err
	case asked.Count == nil:
		return nil, reason.BadRequest.Because("the filter picks %s, and the change does not say how many it means", matches).Then("look at their list, then give --count %d", len(ids))
	case *asked.Count != len(ids):
		return nil, reason.Stale.Because("the filter picks %s now, not %d, so nothing was changed", matches, *asked.Count).Then("look at their list again")
	}
	return ids, nil
}

func (c *change) changeBatch(ids []statement.DeviceID, asked fleet.DeviceChange) (changed int, err error) {
	if err := c.load(ids...); err != nil {
		return 0, err
	}
	var moved []*store.Record
	for _, id := range ids {
		r := c.records[id]
		if r == nil {
			return 0, noDevice(id) // The database went back in time.
		}
		relabelled, err := c.relabel(r, asked.LabelChange)
		if err != nil {
			return 0, fmt.Errorf("device %s: %w", id, err)
		}
		moves := asked.Retired != nil && *asked.Retired != r.Retired
		if moves {
			moved = append(moved, r)
			c.setRetired(r, *asked.Retired)
		}
		if relabelled || moves {
			changed++
		}
	}
	// Its place in every campaign follows, also in those that it has left behind.
	return changed, store.LoadAllRows(c.tx, moved...)
}

func (c *change) relabel(r *store.Record, edit fleet.LabelChange) (changed bool, err error) {
	if changed, err = r.Relabel(edit.Set, edit.Remove); changed {
		c.note(r, "device.label", "its labels are now: %s", spellLabels(r.AssignedLabels))
	}
	return changed, err
}

func (c *change) setRetired(r *store.Record, retired bool) {
	if r.Retired = retired; retired {
		c.note(r, "device.retire", "it is retired")
	} else {
		c.note(r, "device.unretire", "it is back in service")
	}
}
