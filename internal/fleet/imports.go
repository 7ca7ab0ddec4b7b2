package fleet

import (
	"context"
	"io"
	"slices"

	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// ImportDevices adds the devices of a CSV list and sets their labels, all or nothing.
func (s *Service) ImportDevices(ctx context.Context, by Operator, csv io.Reader) (Imported, error) {
	if err := by.require(Operate); err != nil {
		return Imported{}, err
	}
	list, err := devicelist.Read(csv)
	if err != nil {
		return Imported{}, err
	}
	return act(ctx, s, by, Operate, func(c *change) (Imported, error) { return c.importList(list, rollout.NewDevice) })
}

func (c *change) importList(list devicelist.List, newDevice func(statement.DeviceID) *rollout.Device) (Imported, error) {
	imported := Imported{Labels: list.Keys}
	for rows := range slices.Chunk(list.Rows, recordsAtOnce) {
		ids := make([]statement.DeviceID, len(rows))
		for i, row := range rows {
			ids[i] = row.ID
		}
		c.load(ids...)
		for _, row := range rows {
			r, known := c.records[row.ID]
			if !known {
				r = store.NewRecord(newDevice(row.ID))
				c.records[row.ID] = r
			}
			switch changed, err := r.Relabel(row.Labels, nil); {
			case err != nil:
				return Imported{}, reason.BadDeviceList.Because("line %d, with the labels that device %s has already: %v", row.Line, row.ID, err)
			case !known:
				imported.Added++
			case changed:
				imported.Updated++
				c.tell(c.by, r, reason.FleetActed.Because("after an import, its labels are: %s", spellLabels(r.AssignedLabels)))
			default:
				imported.Unchanged++
			}
		}
		c.flush()
	}
	if imported.Added+imported.Updated > 0 {
		c.audit("device.import", "devices", "%d added, %d updated, %d unchanged", imported.Added, imported.Updated, imported.Unchanged)
	}
	return imported, nil
}
