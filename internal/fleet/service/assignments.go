package service

import (
	"context"
	"maps"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// saveAssignments stores the assignments that some devices are about to be given. Each is made again
// if anything has changed before the turn to write, so that a stop which came first leaves none to be stored.
func (s *core) saveAssignments(ctx context.Context, all []*answering) error {
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		var (
			rows   store.Rows
			given  = map[statement.DeviceID]*cachedDevice{}
			others []statement.DeviceID
		)
		// When a wave opens, each of its devices needs one new row. The replica is current now, and knows enough for that.
		for _, asking := range all {
			d, a, cached := asking.seen.device, asking.due, asking.seen.cachedDevice
			if c.replica.lookUp(d.ID).cachedDevice != cached || c.state.LacksRows(d) {
				others = append(others, d.ID)
				continue
			}
			if c.state != asking.seen.FleetState {
				a = c.newAssignment(d)
			}
			switch {
			case a == nil || given[d.ID] != nil:
			case c.state.ChangesNoCount(d, a):
				rows.Assignments, given[d.ID] = append(rows.Assignments, *a), cached.with(*a)
			default:
				others = append(others, d.ID)
			}
		}
		if err := c.saveBatch(store.Adding(rows)); err != nil {
			return err
		}
		maps.Copy(c.cached, given)
		return c.assign(slices.Compact(slices.Sorted(slices.Values(others)))...)
	})
}

func (v view) newAssignment(d *rollout.Device) *rollout.Assignment {
	return v.state.Answer(d, v.state.Goal(d, v.now), v.now).New
}

// assign gives devices the assignments that are due, as far as their campaigns have room.
func (c *change) assign(ids ...statement.DeviceID) error {
	if err := c.load(ids...); err != nil {
		return err
	}
	room := map[rollout.ID]int{}
	for _, id := range ids {
		r := c.records[id]
		if r == nil {
			continue
		}
		c.state.Reconsider(r.Device, c.now)
		a := c.newAssignment(r.Device)
		if a == nil {
			continue
		}
		fits, err := c.takeRoom(r, a, room)
		if err != nil {
			return err
		}
		if fits {
			r.Assignments = append(r.Assignments, *a)
		}
	}
	return c.flush()
}

// takeRoom counts a device into a campaign that limits those in flight, or marks the campaign as full.
func (c *change) takeRoom(r *store.Record, a *rollout.Assignment, room map[rollout.ID]int) (fits bool, err error) {
	if member, _ := r.Member(a.Cause); member.Progress != rollout.Queued || a.Bundle == "" {
		return true, nil
	}
	campaign := c.state.Campaign(a.Cause).Clone()
	if _, counted := room[a.Cause]; !counted {
		tallies, err := c.tx.Tallies(a.Cause)
		if err != nil {
			return false, err
		}
		room[a.Cause] = campaign.Room(tallies[a.Cause])
	}
	if room[a.Cause]--; room[a.Cause] < 0 {
		campaign.Full = true
		c.putCampaign(campaign)
	}
	return room[a.Cause] >= 0, nil
}
