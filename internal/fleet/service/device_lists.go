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
	"pawl/internal/wire/statement"
)

// listJob is an import or an adoption. It checks the whole list first, and
// then commits it in batches, so that no pause waits for all of it.
type listJob struct {
	Devices
	by    fleet.Operator
	needs fleet.Access
	// admit comes first, so that no list is read for somebody who may not use it.
	admit func(context.Context) error
	// verb is regular, and says what the job does to a file.
	verb   string
	parse  func(io.Reader, devicelist.Known) (devicelist.List, error)
	labels func(devicelist.List) []string
	// batchSize is how many rows one commit takes.
	batchSize func(devicelist.List) int
	// try changes a copy of a device as its row says, and adds that to the preview.
	try func(preview *fleet.Imported, d *rollout.Device, isNew bool, list devicelist.List, row devicelist.Row) error
	// apply takes some of the rows, and adds them to the result of those before.
	apply func(c *change, before fleet.Imported, list devicelist.List, rows []devicelist.Row) (fleet.Imported, error)
}

func (j listJob) run(ctx context.Context, csv io.Reader) (fleet.Imported, error) {
	list, _, err := j.check(ctx, csv)
	if err != nil {
		return fleet.Imported{}, err
	}
	ctx = context.WithoutCancel(ctx) // A proxy's time limit must not leave half a list.
	result, done := fleet.Imported{Labels: j.labels(list), Skipped: list.Skipped}, 0
	for rows := range slices.Chunk(list.Rows, j.batchSize(list)) {
		result, err = writeBatchAs(ctx, j.core, j.by, j.needs, func(c *change) (fleet.Imported, error) { return j.apply(c, result, list, rows) })
		if err != nil && done > 0 {
			return fleet.Imported{}, j.stoppedMidway(fmt.Sprintf("the first %d of %d devices are %sed, those above line %d", done, len(list.Rows), j.verb, rows[0].Line), err).
				Then("%s the same file again", j.verb)
		} else if err != nil {
			return fleet.Imported{}, err
		}
		done += len(rows)
	}
	return result, nil
}

func (j listJob) preview(ctx context.Context, csv io.Reader) (fleet.Imported, error) {
	_, preview, err := j.check(ctx, csv)
	return preview, err
}

// check reads a list, and tries it on copies of the fleet's devices.
func (j listJob) check(ctx context.Context, csv io.Reader) (list devicelist.List, none fleet.Imported, err error) {
	if err := j.admit(ctx); err != nil {
		return list, none, err
	}
	// Only a list with a new or a suspicious id has to be compared with the whole fleet.
	existing := sync.OnceValues(func() ([]statement.DeviceID, error) { return j.allIDs(ctx) })
	var lookupErr error
	list, err = j.parse(csv, func(id statement.DeviceID) (found bool) {
		var ids []statement.DeviceID
		ids, lookupErr = existing()
		_, found = slices.BinarySearch(ids, id)
		return found
	})
	if err := cmp.Or(lookupErr, err); err != nil {
		return list, none, err
	}
	preview, added, err := j.tryAll(ctx, list)
	if err != nil || len(added) == 0 {
		return list, preview, err
	}
	ids, err := existing()
	if err := cmp.Or(err, devicelist.CheckNew(added, ids)); err != nil {
		return list, none, err
	}
	return list, preview, nil
}

// tryAll also returns the rows of new devices.
func (j listJob) tryAll(ctx context.Context, list devicelist.List) (preview fleet.Imported, added []devicelist.Row, err error) {
	preview = fleet.Imported{DryRun: true, Labels: j.labels(list), Skipped: list.Skipped}
	for rows := range slices.Chunk(list.Rows, jobBatch) {
		records, err := readAs(ctx, j.core, j.by, j.needs, func(v view) (map[statement.DeviceID]*store.Record, error) {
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
			if err := j.try(&preview, d, isNew, list, row); err != nil {
				return fleet.Imported{}, nil, err
			}
		}
	}
	return preview, added, nil
}

// allIDs reads the ids of the whole fleet, in order. Other reads get their turn between its pages.
func (j listJob) allIDs(ctx context.Context) (all []statement.DeviceID, err error) {
	const pageSize = 20 * jobBatch
	for after := statement.DeviceID(""); ; after = all[len(all)-1] {
		ids, err := readAs(ctx, j.core, j.by, j.needs, func(v view) ([]statement.DeviceID, error) {
			return v.tx.FindDevices(store.DeviceFilter{WithRetired: true}, after, pageSize)
		})
		if all = append(all, ids...); err != nil || len(ids) < pageSize {
			return all, err
		}
	}
}

func idsOfRows(rows []devicelist.Row) []statement.DeviceID {
	return convertAll(rows, func(row devicelist.Row) statement.DeviceID { return row.ID })
}
