package fleet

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

// load fetches devices in one query. They stay in records, and are saved by flush.
func (c *change) load(ids ...statement.DeviceID) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id statement.DeviceID) bool { return c.records[id] != nil })
	if len(ids) > 0 {
		maps.Copy(c.records, c.tx.Records(ids...))
	}
}

func (c *change) record(id statement.DeviceID) (*store.Record, error) {
	if c.load(id); c.records[id] == nil {
		return nil, noDevice(id)
	}
	return c.records[id], nil
}

func noDevice(id statement.DeviceID) error {
	return reason.NotFound.Because("the fleet has no device %q", reason.Clip(string(id), 100))
}

// flush reconsiders the loaded devices, saves them and lets go of them.
func (c *change) flush() {
	records := make([]*store.Record, 0, len(c.records))
	var candidates []rollout.ID
	var rematching []*store.Record
	for _, id := range slices.Sorted(maps.Keys(c.records)) {
		r := c.records[id]
		records = append(records, r)
		if its := c.world.CampaignsToRematch(r.Device); len(its) > 0 {
			candidates, rematching = append(candidates, its...), append(rematching, r)
		}
	}
	slices.Sort(candidates)
	c.tx.LoadMembers(slices.Compact(candidates), rematching...)
	for _, r := range records {
		c.reconsider(r)
	}
	c.saved(c.tx.Save(c.now, records...))
	for _, r := range records {
		if c.replica.sight(r.ID).presence != nil {
			c.standings[r.ID] = standingOf(c.world, r)
		}
	}
	clear(c.records)
}

// reconsider draws the consequences of whatever has happened to a device.
func (c *change) reconsider(r *store.Record) {
	c.world.Rematch(r.Device, r.Members)
	if pinned := c.world.PinFor(r.Member()); pinned != nil {
		c.putCampaign(pinned)
	}
	for id, member := range r.Members {
		r.Members[id] = c.world.UpdateProgress(r.Device, member)
	}
	if c.world.ReconcileByPolicy(r.Device, r.Member(), c.lenient) {
		c.noteAs(rollout.ByPolicy, r, "device.reconcile", "reconciled by policy")
	}
}

// note records an act on a device, in its timeline and in the audit log.
func (c *change) note(r *store.Record, action, text string, args ...any) {
	c.noteAs(c.by, r, action, text, args...)
}

func (c *change) noteAs(actor string, r *store.Record, action, text string, args ...any) {
	c.auditAs(actor, action, string(r.ID), text, args...)
	c.tell(actor, r, reason.FleetActed.Because(text, args...))
}

// tell adds to a device's timeline.
func (c *change) tell(actor string, r *store.Record, why *reason.Reason) {
	event := Event{At: c.now, Entry: why.Entry(reason.Noted)}
	if actor != rollout.ByPolicy {
		event.Operator = actor
	}
	r.Events = append(r.Events, event)
}

// eachMember visits the devices of a campaign that are at one of these steps.
func (c *change) eachMember(campaign rollout.ID, steps []rollout.Progress, visit func(*store.Record)) {
	for after := statement.DeviceID(""); ; {
		targets := c.tx.Members(store.MemberFilter{Campaign: campaign, Progress: steps}, after, recordsAtOnce)
		if len(targets) == 0 {
			return
		}
		c.load(devicesOf(targets)...)
		c.tx.LoadMembers([]rollout.ID{campaign}, slices.Collect(maps.Values(c.records))...)
		for _, target := range targets {
			if r := c.records[target.Device]; r != nil {
				visit(r)
			}
		}
		c.flush()
		after = targets[len(targets)-1].Device
	}
}

func devicesOf(targets []rollout.Member) []statement.DeviceID {
	ids := make([]statement.DeviceID, len(targets))
	for i, target := range targets {
		ids[i] = target.Device
	}
	return ids
}
