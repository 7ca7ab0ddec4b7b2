package service

import (
	"encoding/base32"
	"fmt"
	"io"
	"maps"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// change is a write under way. It collects what is changed in memory. stepCampaigns
// draws the consequences, and save writes what is left.
type change struct {
	view
	by      string
	from    *snapshot
	replica *replica
	options *Options

	// ownsState is set once state is a copy that nobody else sees.
	ownsState, newAuthority, newGateways bool
	records                              map[statement.DeviceID]*store.Record
	// bases are of the records that an operator with a scope has loaded, as they were then.
	bases map[statement.DeviceID]string
	// sweeps are those that the change calls for, and stepping the campaigns that may move on.
	sweeps   []rollout.Sweep
	stepping []rollout.ID
	// isStop keeps even a small sweep out of the commit.
	isStop bool
	// touchesNeeds asks for the needs to be made again, as any audited act does. absences replace the known ones.
	touchesNeeds bool
	absences     *rollout.Absences
	// newNeeds and hasEvents are what came of that.
	newNeeds, hasEvents bool

	audited []store.AuditEntry
	// touched are the devices that replicas must read again, unless cached has them.
	touched []statement.DeviceID
	cached  map[statement.DeviceID]*cachedDevice
}

func (s *core) newChange(tx store.Tx, from *snapshot, by string) *change {
	return &change{
		view: s.viewOf(tx, from), by: by, from: from, replica: s.replica, options: &s.options,
		records: map[statement.DeviceID]*store.Record{}, cached: map[statement.DeviceID]*cachedDevice{}, bases: map[statement.DeviceID]string{},
	}
}

func (c *change) audit(action, subject, detail string, args ...any) {
	c.auditAs(c.by, action, subject, detail, args...)
}

func (c *change) auditAs(actor, action, subject, detail string, args ...any) {
	c.audited = append(c.audited, store.AuditEntry{
		At: c.now, Actor: actor, Action: action, Subject: subject, Detail: reason.Clip(fmt.Sprintf(detail, args...), 4*reason.MaxTextBytes),
	})
}

// ownState makes the state one that may be changed.
func (c *change) ownState() *rollout.FleetState {
	if !c.ownsState {
		c.state = &rollout.FleetState{AuthorityState: c.state.AuthorityState, Campaigns: slices.Clone(c.state.Campaigns), Bundles: maps.Clone(c.state.Bundles)}
		c.ownsState = true
	}
	return c.state
}

func (c *change) putAuthority(authority store.Authority) {
	c.authority, c.ownState().AuthorityState, c.newAuthority = authority, authority.State, true
}

// putCampaign takes a new campaign, or the changed clone of one.
func (c *change) putCampaign(next *rollout.Campaign) {
	state := c.ownState()
	for _, recall := range state.RecallsRevivedBy(next) {
		recall = recall.Clone()
		recall.Recall.Counted = false
		c.putCampaign(recall)
		c.sweeps = append(c.sweeps, rollout.Sweep{Campaign: recall.ID, Kind: rollout.SweepFleet, At: c.now})
	}
	if sweep, due := rollout.SweepAfter(state.Campaign(next.ID), next, c.now); due {
		if c.sweeps = append(c.sweeps, sweep); next.Recall != nil {
			next.Recall.Counted = false
		}
	}
	if next.ID <= state.LastCampaign() {
		state.Campaigns[next.ID-1] = next
	} else {
		state.Campaigns = append(state.Campaigns, next)
	}
	c.stepping = append(c.stepping, next.ID)
}

// stepCampaigns saves the devices, and moves campaigns on until none can move.
func (c *change) stepCampaigns() error {
	if err := c.flush(); err != nil {
		return err
	}
	// Campaigns move by all their devices, whoever has asked.
	defer func(scope rollout.Selector) { c.scope = scope }(c.scope)
	c.scope = nil
	for len(c.stepping)+len(c.sweeps) > 0 {
		sweeps := c.sweeps
		c.sweeps = nil
		for _, sweep := range sweeps {
			if err := c.beginSweep(sweep); err != nil {
				return err
			}
		}
		slices.Sort(c.stepping)
		ids := slices.Compact(c.stepping)
		c.stepping = nil
		tallies, err := c.tx.Tallies(ids...)
		if err != nil {
			return err
		}
		for _, id := range ids {
			c.step(c.state.Campaign(id), tallies[id])
		}
	}
	return nil
}

func (c *change) step(last *rollout.Campaign, tallies rollout.Tallies) {
	next := last.Clone()
	if !next.Step(tallies, c.now) {
		return
	}
	c.putCampaign(next)
	switch name := next.Spec.Name; {
	case !last.State.IsActive():
	case next.State == rollout.Halted:
		c.auditAs(rollout.ByPolicy, "campaign.halt", name, "%s", next.Cause)
	case next.State == rollout.Paused:
		c.auditAs(rollout.ByPolicy, "campaign.pause", name, "%s", next.Cause)
	case next.State != last.State && next.State == rollout.Completed:
		c.auditAs(rollout.ByPolicy, "campaign.complete", name, "%s", next.Why(rollout.Standing{Tallies: tallies}).Text)
	case next.State != last.State:
		c.auditAs(rollout.ByPolicy, "campaign.reopen", name, "a device runs the recalled bundle, or may be about to")
	case next.OpenWave() > last.OpenWave():
		c.auditAs(rollout.ByPolicy, "campaign.open-wave", name, "wave %d of %d", next.OpenWave(), len(next.Waves))
	}
}

func (c *change) saveBatch(batch store.Batch) error {
	touched := batch.Touched()
	c.touched, c.stepping = append(c.touched, touched.Devices...), append(c.stepping, touched.Campaigns...)
	c.touchesNeeds = c.touchesNeeds || touched.Needs
	for _, id := range touched.Devices {
		delete(c.cached, id)
	}
	return c.tx.Save(c.now, batch)
}

// save ends a change that began at a snapshot. It returns the next one, or nil if the state is as it was.
func (c *change) save(from *snapshot) (*snapshot, error) {
	if err := c.stepCampaigns(); err != nil {
		return nil, err
	}
	if err := c.saveNeeds(from); err != nil {
		return nil, err
	}
	if err := c.tx.AddAudit(c.audited...); err != nil || !c.ownsState {
		return nil, err
	}
	if c.newAuthority {
		if err := c.tx.SaveAuthority(c.authority); err != nil {
			return nil, err
		}
	}
	for _, campaign := range c.state.Campaigns {
		if campaign != from.Campaign(campaign.ID) {
			if err := c.tx.SaveCampaign(campaign); err != nil {
				return nil, err
			}
		}
	}
	for sum, bundle := range c.state.Bundles {
		if bundle != from.Bundles[sum] {
			if err := c.tx.SaveBundle(bundle); err != nil {
				return nil, err
			}
		}
	}
	next, err := from.next(c.authority, c.state)
	if err == nil && c.newGateways {
		next.gateways, err = loadGateways(c.tx)
	}
	return next, err
}

// randomText is 130 bits in base 32, for a secret or a nonce.
func (c *change) randomText() string {
	var bits [17]byte
	_, _ = io.ReadFull(c.options.Random, bits[:]) // It must not fail.
	return base32.StdEncoding.EncodeToString(bits[:])[:26]
}
