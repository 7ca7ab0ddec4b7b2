package service

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"

	"pawl/internal/fleet"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Import adds the devices of a CSV list, and sets their labels and compatibles. It checks the
// whole list first, and then commits it in batches, so that no pause waits for all of it.
func (s Devices) Import(ctx context.Context, by fleet.Operator, csv io.Reader) (fleet.Imported, error) {
	list, _, err := s.checkImport(ctx, by, csv)
	if err != nil {
		return fleet.Imported{}, err
	}
	ctx = context.WithoutCancel(ctx) // A proxy's time limit must not leave half a list.
	imported := fleet.Imported{Labels: list.Keys(), Skipped: list.Skipped}
	for done := 0; done < len(list.Rows); done += jobBatch {
		rows := list.Rows[done:min(done+jobBatch, len(list.Rows))]
		imported, err = writeBatchAs(ctx, s.core, by, operateInScope, func(c *change) (fleet.Imported, error) {
			return c.importBatch(imported, list, rows, rollout.NewDevice)
		})
		if err != nil && done > 0 {
			return fleet.Imported{}, s.stoppedMidway(fmt.Sprintf("the first %d of %d devices are imported, those above line %d", done, len(list.Rows), rows[0].Line), err).
				Then("import the same file again")
		} else if err != nil {
			return fleet.Imported{}, err
		}
	}
	return imported, nil
}

// PreviewImport says what Import would do now, and changes nothing.
func (s Devices) PreviewImport(ctx context.Context, by fleet.Operator, csv io.Reader) (fleet.Imported, error) {
	_, preview, err := s.checkImport(ctx, by, csv)
	return preview, err
}

// checkImport reads a list, and tries it on copies of the fleet's devices.
func (s Devices) checkImport(ctx context.Context, by fleet.Operator, csv io.Reader) (list devicelist.List, none fleet.Imported, err error) {
	if err := requireToChange(by, operateInScope); err != nil {
		return list, none, err
	}
	// Only a list with a new or a suspicious id has to be compared with the whole fleet.
	existing := sync.OnceValues(func() ([]statement.DeviceID, error) { return s.allIDs(ctx, by) })
	var lookupErr error
	list, err = devicelist.ReadFor(csv, func(id statement.DeviceID) (found bool) {
		var ids []statement.DeviceID
		ids, lookupErr = existing()
		_, found = slices.BinarySearch(ids, id)
		return found
	})
	if err := cmp.Or(lookupErr, err); err != nil {
		return list, none, err
	}
	preview, added, err := s.tryImport(ctx, by, list)
	if err != nil || len(added) == 0 {
		return list, preview, err
	}
	ids, err := existing()
	if err := cmp.Or(err, devicelist.CheckNew(added, ids)); err != nil {
		return list, none, err
	}
	return list, preview, nil
}

// tryImport also returns the rows of new devices.
func (s Devices) tryImport(ctx context.Context, by fleet.Operator, list devicelist.List) (preview fleet.Imported, added []devicelist.Row, err error) {
	scope, err := rollout.ParseScope(by.Selector)
	if err != nil {
		return preview, nil, err
	}
	preview = fleet.Imported{DryRun: true, Labels: list.Keys(), Skipped: list.Skipped}
	for rows := range slices.Chunk(list.Rows, jobBatch) {
		records, err := readAs(ctx, s.core, by, operateInScope, func(v view) (map[statement.DeviceID]*store.Record, error) {
			return store.Records(v.tx, idsOfRows(rows)...)
		})
		if err != nil {
			return fleet.Imported{}, nil, err
		}
		for _, row := range rows {
			d, isNew := rollout.NewDevice(row.ID), records[row.ID] == nil
			if isNew {
				added = append(added, row)
			} else {
				d = records[row.ID].Device
			}
			basis := scope.Basis(d)
			_, err := applyRow(&preview, d, isNew, list, row)
			if err := cmp.Or(checkRowInScope(by, row, isNew, basis != scope.Basis(d)), err); err != nil {
				return fleet.Imported{}, nil, err
			}
		}
	}
	return preview, added, nil
}

// checkRowInScope refuses before the first batch what a change would refuse midway.
// A token with a selector adds no device, since the id may be one that it cannot see, or one that is yet to come.
func checkRowInScope(by fleet.Operator, row devicelist.Row, isNew, changesBasis bool) error {
	switch {
	case by.Selector != "" && isNew:
		return reason.Forbidden.Because("line %d: device %s is outside the selector of %s, which can add no device", row.Line, row.ID, rollout.Called(by.Name)).
			Then("leave the row out, or ask an operator who has no selector")
	case changesBasis:
		return basisChanged(by, row.ID)
	}
	return nil
}

// allIDs reads the ids of the whole fleet, in order. Other reads get their turn between its pages.
func (s Devices) allIDs(ctx context.Context, by fleet.Operator) (all []statement.DeviceID, err error) {
	const pageSize = 20 * jobBatch
	for after := statement.DeviceID(""); ; after = all[len(all)-1] {
		ids, err := readAs(ctx, s.core, by, operateInScope, func(v view) ([]statement.DeviceID, error) {
			return v.tx.FindDevices(store.DeviceFilter{WithRetired: true}, after, pageSize)
		})
		if all = append(all, ids...); err != nil || len(ids) < pageSize {
			return all, err
		}
	}
}

// importBatch takes some of a list's rows, and adds them to the result of those before.
func (c *change) importBatch(before fleet.Imported, list devicelist.List, rows []devicelist.Row, newDevice func(statement.DeviceID) *rollout.Device) (fleet.Imported, error) {
	after, total := before, len(list.Rows)
	if err := c.load(idsOfRows(rows)...); err != nil {
		return before, err
	}
	for _, row := range rows {
		r, known := c.records[row.ID]
		if !known {
			r = store.NewRecord(newDevice(row.ID))
			c.records[row.ID] = r
		}
		updated, err := applyRow(&after, r.Device, !known, list, row)
		if err != nil {
			return before, err
		}
		if updated {
			c.addEvent(c.by, r, describeImported(r.Device))
		}
	}
	switch {
	case after.Added+after.Updated == 0:
	case after.Added+after.Updated+after.Unchanged == total:
		c.audit("device.import", "devices", "%d added, %d updated, %d unchanged", after.Added, after.Updated, after.Unchanged)
	case before.Added+before.Updated == 0: // An import that stops midway leaves a trace too.
		c.audit("device.start-import", "devices", "a list of %d", total)
	}
	return after, c.flush()
}

// applyRow changes a device as its row says, and adds that to the result. A dry run and an import both count here.
func applyRow(result *fleet.Imported, d *rollout.Device, isNew bool, list devicelist.List, row devicelist.Row) (updated bool, err error) {
	labels, compatible := list.Cells(row)
	old := d.Labels()
	var changes []fleet.ListedChange
	for _, key := range result.Labels {
		switch assigned := d.AssignedLabels[key]; {
		case labels[key] == "" && old[key] != "":
			result.Kept.Count, result.Kept.Next = result.Kept.Count+1, "pawl-fleet device label ID --remove KEY"
			result.Kept.Labels = addToSample(result.Kept.Labels, fleet.KeptLabel{Line: row.Line, Device: row.ID, Key: key, Value: old[key]})
		case labels[key] != assigned:
			changes = append(changes, fleet.ListedChange{Key: key, Old: old[key], New: labels[key], Reported: old[key] != assigned})
		}
	}
	if _, err := d.Relabel(labels, nil); err != nil {
		return false, reason.BadDeviceList.Because("line %d, with the labels that device %s has already: %v", row.Line, row.ID, err)
	}
	if listed := d.ListedCompatible; d.SetListedCompatible(cmp.Or(compatible, listed)) {
		changes = append(changes, fleet.ListedChange{Key: protocol.KeyCompatible, Old: listed, New: compatible})
	}
	count, sample := &result.Updated, &result.Updates
	if isNew {
		count, sample = &result.Added, &result.Additions
	} else if len(changes) == 0 {
		result.Unchanged++
		return false, nil
	}
	if *count++; result.DryRun {
		*sample = addToSample(*sample, fleet.ListedDevice{Line: row.Line, ID: row.ID, Changes: changes})
	}
	return !isNew, nil
}

func addToSample[Item any](sample []Item, item Item) []Item {
	if len(sample) == fleet.MaxImportSample {
		return sample
	}
	return append(sample, item)
}

func describeImported(d *rollout.Device) *reason.Reason {
	if d.ListedCompatible == "" {
		return reason.FleetActed.Because("after an import, its labels are: %s", spellLabels(d.AssignedLabels))
	}
	return reason.FleetActed.Because("after an import, it is listed as compatible %q, and its labels are: %s", d.ListedCompatible, spellLabels(d.AssignedLabels))
}

func idsOfRows(rows []devicelist.Row) []statement.DeviceID {
	return convertAll(rows, func(row devicelist.Row) statement.DeviceID { return row.ID })
}
