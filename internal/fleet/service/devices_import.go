package service

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Import adds the devices of a CSV list, and sets their labels and compatibles. It checks the
// whole list first, and then commits it in batches, so that no pause waits for all of it.
func (s Devices) Import(ctx context.Context, by fleet.Operator, csv io.Reader) (fleet.Imported, error) {
	if err := requireOperate(by); err != nil {
		return fleet.Imported{}, err
	}
	list, err := devicelist.Read(csv)
	if err != nil {
		return fleet.Imported{}, err
	}
	if err := s.checkImport(ctx, by, list); err != nil {
		return fleet.Imported{}, err
	}
	ctx = context.WithoutCancel(ctx) // A proxy's time limit must not leave half a list.
	imported := fleet.Imported{Labels: list.Keys}
	for done := 0; done < len(list.Rows); done += jobBatch {
		rows := list.Rows[done:min(done+jobBatch, len(list.Rows))]
		imported, err = writeBatchAs(ctx, s.core, by, fleet.Operate, func(c *change) (fleet.Imported, error) {
			return c.importBatch(imported, rows, len(list.Rows), rollout.NewDevice)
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

// checkImport finds the rows that are wrong only with what the fleet has already.
func (s Devices) checkImport(ctx context.Context, by fleet.Operator, list devicelist.List) error {
	for rows := range slices.Chunk(list.Rows, jobBatch) {
		records, err := readAs(ctx, s.core, by, fleet.Operate, func(v view) (map[statement.DeviceID]*store.Record, error) {
			return store.Records(v.tx, idsOfRows(rows)...)
		})
		for _, row := range rows {
			if r := records[row.ID]; r != nil && err == nil {
				_, err = applyRow(r.Device, row)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// importBatch takes some of a list's total rows, and adds them to the counts of those before.
func (c *change) importBatch(before fleet.Imported, rows []devicelist.Row, total int, newDevice func(statement.DeviceID) *rollout.Device) (fleet.Imported, error) {
	after := before
	if err := c.load(idsOfRows(rows)...); err != nil {
		return before, err
	}
	for _, row := range rows {
		r, known := c.records[row.ID]
		if !known {
			r = store.NewRecord(newDevice(row.ID))
			c.records[row.ID] = r
		}
		switch changed, err := applyRow(r.Device, row); {
		case err != nil:
			return before, err
		case !known:
			after.Added++
		case changed:
			after.Updated++
			c.addEvent(c.by, r, describeImported(r.Device))
		default:
			after.Unchanged++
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

func applyRow(d *rollout.Device, row devicelist.Row) (changed bool, err error) {
	if changed, err = d.Relabel(row.Labels, nil); err != nil {
		return false, reason.BadDeviceList.Because("line %d, with the labels that device %s has already: %v", row.Line, row.ID, err)
	}
	return d.SetListedCompatible(cmp.Or(row.Compatible, d.ListedCompatible)) || changed, nil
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
