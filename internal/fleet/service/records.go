package service

import (
	"cmp"
	"maps"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// recordsAtOnce bounds the devices that a long change holds in memory.
const recordsAtOnce = 1000

// records reads the devices that exist among these, with all the rows that a decision about each needs.
func (v view) records(ids ...statement.DeviceID) (map[statement.DeviceID]*store.Record, error) {
	records, err := store.Records(v.tx, ids...)
	if err != nil {
		return nil, err
	}
	return records, v.complete(slices.Collect(maps.Values(records))...)
}

func (v view) complete(records ...*store.Record) error {
	return store.LoadAllRows(v.tx, slices.DeleteFunc(slices.Clone(records), func(r *store.Record) bool { return !v.state.LacksRows(r.Device) })...)
}

// find reads a device, which must exist.
func (v view) find(id statement.DeviceID) (*store.Record, error) {
	records, err := v.records(id)
	if err == nil && records[id] == nil {
		err = noDevice(id)
	}
	return records[id], err
}

func noDevice(id statement.DeviceID) error {
	return reason.NotFound.Because("the fleet has no device %q", reason.Clip(string(id), 100))
}

// load fetches devices in one query. They stay in records, and are saved by flush.
func (c *change) load(ids ...statement.DeviceID) error {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id statement.DeviceID) bool { return c.records[id] != nil })
	if len(ids) == 0 {
		return nil
	}
	loaded, err := store.RecordsToChange(c.tx, ids...)
	if err != nil {
		return err
	}
	if err := c.admitLoaded(ids, loaded); err != nil {
		return err
	}
	maps.Copy(c.records, loaded)
	return c.complete(slices.Collect(maps.Values(loaded))...)
}

// record loads a device, which must exist.
func (c *change) record(id statement.DeviceID) (*store.Record, error) {
	err := c.load(id)
	if err == nil && c.records[id] == nil {
		err = noDevice(id)
	}
	return c.records[id], err
}

// flush reconsiders the loaded devices, saves them and lets go of them.
func (c *change) flush() error {
	if len(c.records) == 0 {
		return nil
	}
	records := convertAll(slices.Sorted(maps.Keys(c.records)), func(id statement.DeviceID) *store.Record { return c.records[id] })
	if err := cmp.Or(c.checkBases(records), c.complete(records...)); err != nil {
		return err
	}
	for _, r := range records {
		c.reconsider(r)
	}
	if err := store.MergeHistory(c.tx, records...); err != nil {
		return err
	}
	batch, err := store.Diff(records...)
	if err != nil {
		return err
	}
	if err := c.saveBatch(batch); err != nil {
		return err
	}
	for _, r := range records {
		if c.replica.lookUp(r.ID).presence != nil {
			c.cached[r.ID] = cache(r)
		}
	}
	clear(c.records)
	return nil
}

// reconsider draws the consequences of whatever has happened to a device.
func (c *change) reconsider(r *store.Record) {
	c.applyAssumptions(r)
	c.state.Reconsider(r.Device, c.now)
	if c.state.ReconcileByPolicy(r.Device, c.options.AutoReconcile) {
		c.noteAs(rollout.ByPolicy, r, "device.reconcile", "reconciled by policy")
	}
}

// note records an act on a device, in its timeline and in the audit log.
func (c *change) note(r *store.Record, action, text string, args ...any) {
	c.noteAs(c.by, r, action, text, args...)
}

func (c *change) noteAs(actor string, r *store.Record, action, text string, args ...any) {
	c.auditAs(actor, action, string(r.ID), text, args...)
	c.addEvent(actor, r, reason.FleetActed.Because(text, args...))
}

// addEvent adds to a device's timeline.
func (c *change) addEvent(actor string, r *store.Record, why *reason.Reason) {
	event := store.Event{At: c.now, Entry: why.Entry(reason.Noted)}
	if actor != rollout.ByPolicy {
		event.Operator = actor
	}
	r.Events = append(r.Events, event)
}

// eachNamed visits devices that must all be in the campaign.
func (c *change) eachNamed(campaign *rollout.Campaign, ids []statement.DeviceID, visit func(*store.Record) error) error {
	if len(ids) > recordsAtOnce {
		return reason.BadRequest.Because("%d devices are more than the limit of %d", len(ids), recordsAtOnce)
	}
	if err := c.load(ids...); err != nil {
		return err
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		r := c.records[id]
		if r == nil {
			return noDevice(id)
		}
		if campaign.ID < r.Oldest {
			if err := store.LoadAllRows(c.tx, r); err != nil {
				return err
			}
		}
		if _, listed := r.Member(campaign.ID); !listed {
			return reason.NotFound.Because("device %s is not in campaign %s", id, campaign.Spec.Name)
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

func devicesOf(members []rollout.Member) []statement.DeviceID {
	return convertAll(members, func(member rollout.Member) statement.DeviceID { return member.Device })
}

// deviceOf keeps nil, which stands for an id that the fleet does not know.
func deviceOf(r *store.Record) *rollout.Device {
	if r == nil {
		return nil
	}
	return r.Device
}
