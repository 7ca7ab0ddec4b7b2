package service

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/devicelist"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// attributesPerBatch keeps a transaction short where devices have many, since each is a row of the labels' index.
const attributesPerBatch = 10 * jobBatch

// Adopt adds a device from hawkBit, or gives one another target token. With neither token nor
// attributes, it also lets a gateway token speak again for a device that has had the agent.
func (s Devices) Adopt(ctx context.Context, by fleet.Operator, id statement.DeviceID, adoption fleet.Adoption) (fleet.DeviceDetail, error) {
	return writeAs(ctx, s.core, by, fleet.Admin, func(c *change) (detail fleet.DeviceDetail, err error) {
		if err := id.Check(); err != nil {
			return detail, reason.BadRequest.Because("%v", err)
		}
		if err := c.load(id); err != nil {
			return detail, err
		}
		if c.records[id] == nil {
			c.records[id] = store.NewRecord(rollout.NewDevice(id))
		}
		r := c.records[id]
		handedBack := adoption.Token == "" && len(adoption.Attributes) == 0 && r.HandBack()
		changed, err := s.adopt(r.Device, rollout.Adoption(adoption))
		switch {
		case err != nil:
			return detail, err
		case handedBack:
			c.note(r, "device.adopt", "a gateway token may speak for it again")
		case changed:
			c.note(r, "device.adopt", "%s", describeAdopted(adoption.Token != ""))
		}
		if err := c.stepCampaigns(); err != nil {
			return detail, err
		}
		if detail, err = c.detail(id); !changed && !handedBack {
			detail.Unchanged = "the fleet has adopted device " + string(id) + " already"
			if len(adoption.Attributes) > 0 && (r.Hawkbit.Told || !r.UsesHawkbit()) {
				detail.Unchanged += ", and goes by what the device itself reports"
			}
		}
		return detail, err
	})
}

// adopt also lists the device's board, which campaigns need before its first poll.
func (s Devices) adopt(d *rollout.Device, adoption rollout.Adoption) (changed bool, err error) {
	changed, err = d.Adopt(adoption)
	if board := d.Hawkbit.Attributes[cmp.Or(s.options.Hawkbit.CompatibleAttribute, protocol.KeyCompatible)]; changed && d.Report == nil && statement.IsLabel(board) {
		d.SetListedCompatible(board)
	}
	return changed, err
}

func describeAdopted(withToken bool) string {
	if withToken {
		return "adopted from hawkBit, with a target token"
	}
	return "adopted from hawkBit"
}

// AdoptList adopts the devices of a CSV list.
func (s Devices) AdoptList(ctx context.Context, by fleet.Operator, csv io.Reader) (fleet.Imported, error) {
	return s.adoptJob(by).run(ctx, csv)
}

// PreviewAdoptList says what AdoptList would do now, and changes nothing.
func (s Devices) PreviewAdoptList(ctx context.Context, by fleet.Operator, csv io.Reader) (fleet.Imported, error) {
	return s.adoptJob(by).preview(ctx, csv)
}

func (s Devices) adoptJob(by fleet.Operator) listJob {
	return listJob{
		Devices: s, by: by, needs: fleet.Admin, verb: "adopt", parse: devicelist.ReadAdoptions, labels: devicelist.List.AttributeKeys,
		admit: func(ctx context.Context) error {
			_, err := readAs(ctx, s.core, by, fleet.Admin, func(view) (bool, error) { return true, nil })
			return err
		},
		batchSize: func(list devicelist.List) int { return min(jobBatch, attributesPerBatch/max(list.MostAttributes, 1)) },
		try: func(preview *fleet.Imported, d *rollout.Device, isNew bool, list devicelist.List, row devicelist.Row) error {
			_, err := s.adoptRow(preview, d, isNew, row.Line, list.Adoption(row))
			return err
		},
		apply: s.adoptBatch,
	}
}

// adoptBatch takes some of a list's rows, and adds them to the result of those before.
func (s Devices) adoptBatch(c *change, before fleet.Imported, list devicelist.List, rows []devicelist.Row) (fleet.Imported, error) {
	after := before
	if err := c.load(idsOfRows(rows)...); err != nil {
		return before, err
	}
	for _, row := range rows {
		r, known := c.records[row.ID]
		if !known {
			r = store.NewRecord(rollout.NewDevice(row.ID))
			c.records[row.ID] = r
		}
		adoption := list.Adoption(row)
		changed, err := s.adoptRow(&after, r.Device, !known, row.Line, adoption)
		if err != nil {
			return before, err
		}
		if changed {
			c.addEvent(c.by, r, reason.FleetActed.Because("%s", describeAdopted(adoption.Token != "")))
		}
	}
	switch isLast := rows[len(rows)-1].ID == list.Rows[len(list.Rows)-1].ID; {
	case after.Added+after.Updated == 0:
	case isLast:
		c.audit("device.adopt", "devices", "%d added, %d updated, %d unchanged", after.Added, after.Updated, after.Unchanged)
	case before.Added+before.Updated == 0: // An adoption that stops midway leaves a trace too.
		c.audit("device.start-adopt", "devices", "a list of %d", len(list.Rows))
	}
	return after, c.flush()
}

// adoptRow changes a device as its row says, and adds that to the result. A dry run and an adoption both count here.
func (s Devices) adoptRow(result *fleet.Imported, d *rollout.Device, isNew bool, line int, adoption rollout.Adoption) (changed bool, err error) {
	// A list may be older than the revocation, and hold the very token that was stolen.
	if d.Revoked {
		result.Skipped.Count++
		result.Skipped.Rows = addToSample(result.Skipped.Rows, fleet.SkippedRow{Line: line, Text: string(d.ID), Why: "its device is revoked, which no list ends"})
		return false, nil
	}
	was := d.Hawkbit
	if changed, err = s.adopt(d, adoption); err != nil {
		return false, reason.BadDeviceList.Because("line %d, with the attributes that device %s has already: %s", line, d.ID, reason.Of(err).Text)
	}
	if d.Hawkbit.TokenHash == "" {
		result.WithoutToken++
	}
	count, sample := &result.Updated, &result.Updates
	if isNew {
		count, sample = &result.Added, &result.Additions
	} else if !changed {
		result.Unchanged++
		return false, nil
	}
	if *count++; result.DryRun && len(*sample) < fleet.MaxImportSample {
		*sample = append(*sample, fleet.ListedDevice{Line: line, ID: d.ID, Changes: adoptedChanges(was, d.Hawkbit)})
	}
	return true, nil
}

func adoptedChanges(was, is rollout.Hawkbit) (changes []fleet.ListedChange) {
	if was.TokenHash != is.TokenHash {
		changes = append(changes, fleet.ListedChange{Key: "token", New: "(not shown)"})
		if was.TokenHash != "" {
			changes[0].Old = "another"
		}
	}
	for _, key := range slices.Sorted(maps.Keys(is.Attributes)) {
		if was.Attributes[key] != is.Attributes[key] {
			changes = append(changes, fleet.ListedChange{Key: key, Old: was.Attributes[key], New: is.Attributes[key]})
		}
	}
	return changes
}
