package service

import (
	"cmp"
	"context"
	"io"

	"pawl/internal/fleet"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Import adds the devices of a CSV list, and sets their labels and compatibles.
func (s Devices) Import(ctx context.Context, by fleet.Operator, csv io.Reader) (fleet.Imported, error) {
	return s.importJob(by).run(ctx, csv)
}

// PreviewImport says what Import would do now, and changes nothing.
func (s Devices) PreviewImport(ctx context.Context, by fleet.Operator, csv io.Reader) (fleet.Imported, error) {
	return s.importJob(by).preview(ctx, csv)
}

func (s Devices) importJob(by fleet.Operator) listJob {
	scope, badScope := rollout.ParseScope(by.Selector)
	return listJob{
		Devices: s, by: by, needs: operateInScope, verb: "import", parse: devicelist.ReadFor, labels: devicelist.List.Keys,
		admit:     func(context.Context) error { return requireToChange(by, operateInScope) },
		batchSize: func(devicelist.List) int { return jobBatch },
		try: func(preview *fleet.Imported, d *rollout.Device, isNew bool, list devicelist.List, row devicelist.Row) error {
			basis := scope.Basis(d)
			_, err := applyRow(preview, d, isNew, list, row)
			return cmp.Or(badScope, checkRowInScope(by, row, isNew, basis != scope.Basis(d)), err)
		},
		apply: func(c *change, before fleet.Imported, list devicelist.List, rows []devicelist.Row) (fleet.Imported, error) {
			return c.importBatch(before, list, rows, rollout.NewDevice)
		},
	}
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
