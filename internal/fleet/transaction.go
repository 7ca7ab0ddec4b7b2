package fleet

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// view is one consistent look at the fleet.
type view struct {
	tx        *store.Tx
	now       time.Time
	world     *rollout.FleetState
	authority store.Authority
	signer    signer
}

func (s *Service) read(ctx context.Context, use func(view) error) error {
	before := s.replica.lastHead()
	return s.store.Read(ctx, func(tx *store.Tx) error {
		_, current, err := s.replica.catchUp(tx, before)
		if err != nil {
			return err
		}
		return use(s.viewOf(tx, current))
	})
}

func (s *Service) viewOf(tx *store.Tx, of *snapshot) view {
	return view{tx: tx, now: s.now(), world: of.FleetState, authority: of.authority, signer: of.signer}
}

// look is read for an operator.
func look[Result any](ctx context.Context, s *Service, by Operator, needs Role, use func(view) (Result, error)) (result Result, err error) {
	if err := by.require(needs); err != nil {
		return result, err
	}
	err = s.read(ctx, func(v view) (err error) {
		result, err = use(v)
		return err
	})
	return result, err
}

// change is a write under way. It collects what is changed in memory, and settle
// draws the consequences and saves it all.
type change struct {
	view
	by      string
	replica *replica
	lenient bool

	// ownWorld is set once world is a copy that nobody else sees.
	ownWorld bool
	records  map[statement.DeviceID]*store.Record
	// opening are the waves to release, and stepping the campaigns that may move on.
	opening  []waveOf
	stepping []rollout.ID

	audited   []AuditEntry
	devices   []statement.DeviceID
	standings map[statement.DeviceID]*standing
}

type waveOf struct {
	campaign rollout.ID
	wave     int
}

// write commits what use changes, or nothing if it fails.
func (s *Service) write(ctx context.Context, by string, use func(*change) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	var (
		c        *change
		from, to store.Head
		next     *snapshot
	)
	before := s.replica.lastHead()
	err := s.store.Write(ctx, func(tx *store.Tx) (err error) {
		var current *snapshot
		if from, current, err = s.replica.catchUp(tx, before); err != nil {
			return err
		}
		c = &change{
			view: s.viewOf(tx, current), by: by, replica: s.replica, lenient: s.options.AutoReconcile,
			records: map[statement.DeviceID]*store.Record{}, standings: map[statement.DeviceID]*standing{},
		}
		if err := use(c); err != nil {
			return err
		}
		c.settle()
		tx.AddAudit(c.audited...)
		if c.ownWorld {
			next, err = newSnapshot(c.authority, c.world)
		}
		if c.ownWorld || len(c.devices)+len(c.audited) > 0 {
			to = tx.Publish(from, store.Changes{State: c.ownWorld, Devices: c.devices})
		}
		return err
	})
	if err != nil || to.Serial == 0 {
		return err
	}
	s.replica.commit(from, to, next, c.devices, c.standings)
	for _, entry := range c.audited {
		s.options.Logger.Info(entry.Action, "actor", entry.Actor, "subject", entry.Subject, "detail", entry.Detail)
	}
	return nil
}

// act is write for an operator.
func act[Result any](ctx context.Context, s *Service, by Operator, needs Role, use func(*change) (Result, error)) (result Result, err error) {
	if err := by.require(needs); err != nil {
		return result, err
	}
	err = s.write(ctx, by.Name, func(c *change) (err error) {
		result, err = use(c)
		return err
	})
	return result, err
}

func (c *change) audit(action, subject, detail string, args ...any) {
	c.auditAs(c.by, action, subject, detail, args...)
}

func (c *change) auditAs(actor, action, subject, detail string, args ...any) {
	c.audited = append(c.audited, AuditEntry{
		At: c.now, Actor: actor, Action: action, Subject: subject, Detail: reason.Clip(fmt.Sprintf(detail, args...), 4*reason.MaxTextBytes),
	})
}

// own makes the world one that may be changed.
func (c *change) own() *rollout.FleetState {
	if !c.ownWorld {
		c.world = &rollout.FleetState{AuthorityState: c.world.AuthorityState, Campaigns: slices.Clone(c.world.Campaigns), Bundles: maps.Clone(c.world.Bundles)}
		c.ownWorld = true
	}
	return c.world
}

func (c *change) putAuthority(authority store.Authority) {
	c.authority, c.own().AuthorityState = authority, authority.State
	c.tx.SaveAuthority(authority)
}

// putCampaign takes a new campaign, or the changed clone of one.
func (c *change) putCampaign(next *rollout.Campaign) {
	world, open := c.own(), 0
	if last := world.Campaign(next.ID); last != nil {
		open, world.Campaigns[next.ID-1] = last.OpenWave(), next
	} else {
		world.Campaigns = append(world.Campaigns, next)
	}
	for wave := open + 1; wave <= next.OpenWave(); wave++ {
		c.opening = append(c.opening, waveOf{next.ID, wave})
	}
	c.stepping = append(c.stepping, next.ID)
	c.tx.SaveCampaign(next)
}

// settle saves the devices, and moves campaigns on until none can move.
func (c *change) settle() {
	c.flush()
	for len(c.stepping) > 0 {
		for _, opened := range c.opening {
			c.saved(c.tx.Release(opened.campaign, opened.wave))
		}
		slices.Sort(c.stepping)
		ids := slices.Compact(c.stepping)
		c.opening, c.stepping = nil, nil
		tallies := c.tx.Tallies(ids...)
		for _, id := range ids {
			c.step(c.world.Campaign(id), tallies[id])
		}
	}
}

func (c *change) step(last *rollout.Campaign, tallies rollout.Tallies) {
	next := last.Clone()
	if !next.Step(tallies, c.now) {
		return
	}
	c.putCampaign(next)
	switch name := next.Spec.Name; {
	case next.State == rollout.Halted:
		c.auditAs(rollout.ByPolicy, "campaign.halt", name, "%s", next.Cause)
	case next.State == rollout.Paused:
		c.auditAs(rollout.ByPolicy, "campaign.pause", name, "%s", next.Cause)
	case next.State != last.State:
		c.auditAs(rollout.ByPolicy, "campaign.complete", name, "%s", next.Why(tallies).Text)
	case next.OpenWave() > last.OpenWave():
		c.auditAs(rollout.ByPolicy, "campaign.open-wave", name, "wave %d of %d", next.OpenWave(), len(next.Waves))
	}
}

func (c *change) saved(saved store.Saved) {
	c.devices, c.stepping = append(c.devices, saved.Devices...), append(c.stepping, saved.Campaigns...)
	for _, id := range saved.Devices {
		delete(c.standings, id)
	}
}
