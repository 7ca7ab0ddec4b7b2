package service

import (
	"maps"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// recordsAtOnce bounds the devices that a long change holds in memory.
const recordsAtOnce = 1000

// find reads a device, which must exist.
func (v view) find(id statement.DeviceID) (*store.Record, error) {
	records, err := store.Records(v.tx, id)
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
	maps.Copy(c.records, loaded)
	return err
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
	var (
		records, rematching []*store.Record
		campaigns           []rollout.ID
	)
	for _, id := range slices.Sorted(maps.Keys(c.records)) {
		r := c.records[id]
		records = append(records, r)
		if its := c.state.CampaignsToRematch(r.Device); len(its) > 0 {
			campaigns, rematching = append(campaigns, its...), append(rematching, r)
		}
	}
	slices.Sort(campaigns)
	if err := store.LoadMembers(c.tx, slices.Compact(campaigns), rematching...); err != nil {
		return err
	}
	for _, r := range records {
		c.reconsider(r)
	}
	batch, err := store.Diff(records...)
	if err != nil {
		return err
	}
	if err := c.tx.Save(c.now, batch); err != nil {
		return err
	}
	c.touch(batch.Touched())
	for _, r := range records {
		if c.replica.lookUp(r.ID).presence != nil {
			c.cached[r.ID] = cache(c.state, r)
		}
	}
	clear(c.records)
	return nil
}

// reconsider draws the consequences of whatever has happened to a device.
func (c *change) reconsider(r *store.Record) {
	c.state.Rematch(r.Device, r.Members)
	if pinned := c.state.PinFor(r.Member()); pinned != nil {
		c.putCampaign(pinned)
	}
	c.applyAssumptions(r)
	for id, member := range r.Members {
		r.Members[id] = c.state.UpdateProgress(r.Device, member)
	}
	if c.state.ReconcileByPolicy(r.Device, r.Member(), c.options.AutoReconcile) {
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

// eachMember visits a group of a campaign's devices, a batch at a time.
func (c *change) eachMember(group rollout.MemberGroup, visit func(*store.Record)) error {
	for after := statement.DeviceID(""); ; {
		members, err := c.tx.Members(store.MemberFilter{Campaign: group.Campaign, Progress: group.Progress}, after, recordsAtOnce)
		if err != nil || len(members) == 0 {
			return err
		}
		if err := c.loadIn(group.Campaign, devicesOf(members)); err != nil {
			return err
		}
		for _, member := range members {
			visit(c.records[member.Device])
		}
		if err := c.flush(); err != nil {
			return err
		}
		after = members[len(members)-1].Device
	}
}

// eachNamed visits devices that must all be in the campaign.
func (c *change) eachNamed(campaign *rollout.Campaign, ids []statement.DeviceID, visit func(*store.Record) error) error {
	if len(ids) > recordsAtOnce {
		return reason.BadRequest.Because("%d devices are more than the limit of %d", len(ids), recordsAtOnce)
	}
	if err := c.loadIn(campaign.ID, ids); err != nil {
		return err
	}
	for _, id := range slices.Compact(slices.Sorted(slices.Values(ids))) {
		r := c.records[id]
		if r == nil {
			return noDevice(id)
		}
		if r.Members[campaign.ID].Campaign == 0 {
			return reason.NotFound.Because("device %s is not in campaign %s", id, campaign.Spec.Name)
		}
		if err := visit(r); err != nil {
			return err
		}
	}
	return nil
}

// loadIn loads devices with their places in a campaign.
func (c *change) loadIn(campaign rollout.ID, ids []statement.DeviceID) error {
	if err := c.load(ids...); err != nil {
		return err
	}
	return store.LoadMembers(c.tx, []rollout.ID{campaign}, slices.Collect(maps.Values(c.records))...)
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
