package service

import (
	"context"
	"io"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Import adds the devices of a CSV list and sets their labels, all or nothing.
func (s Devices) Import(ctx context.Context, by fleet.Operator, csv io.Reader) (fleet.Imported, error) {
	if err := require(by, fleet.Operate); err != nil {
		return fleet.Imported{}, err
	}
	list, err := devicelist.Read(csv)
	if err != nil {
		return fleet.Imported{}, err
	}
	return writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (fleet.Imported, error) { return c.importList(list, rollout.NewDevice) })
}

func (c *change) importList(list devicelist.List, newDevice func(statement.DeviceID) *rollout.Device) (fleet.Imported, error) {
	imported := fleet.Imported{Labels: list.Keys}
	for rows := range slices.Chunk(list.Rows, recordsAtOnce) {
		if err := c.load(convertAll(rows, func(row devicelist.Row) statement.DeviceID { return row.ID })...); err != nil {
			return fleet.Imported{}, err
		}
		for _, row := range rows {
			r, known := c.records[row.ID]
			if !known {
				r = store.NewRecord(newDevice(row.ID))
				c.records[row.ID] = r
			}
			switch changed, err := r.Relabel(row.Labels, nil); {
			case err != nil:
				return fleet.Imported{}, reason.BadDeviceList.Because("line %d, with the labels that device %s has already: %v", row.Line, row.ID, err)
			case !known:
				imported.Added++
			case changed:
				imported.Updated++
				c.addEvent(c.by, r, reason.FleetActed.Because("after an import, its labels are: %s", spellLabels(r.AssignedLabels)))
			default:
				imported.Unchanged++
			}
		}
		if err := c.flush(); err != nil {
			return fleet.Imported{}, err
		}
	}
	if imported.Added+imported.Updated > 0 {
		c.audit("device.import", "devices", "%d added, %d updated, %d unchanged", imported.Added, imported.Updated, imported.Unchanged)
	}
	return imported, nil
}
