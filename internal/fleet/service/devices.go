package service

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Devices shows and changes devices for operators. Links is what devices themselves use.
type Devices struct{ *core }

// Get returns all that the fleet knows of one.
func (s Devices) Get(ctx context.Context, by fleet.Operator, id statement.DeviceID) (fleet.DeviceDetail, error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (fleet.DeviceDetail, error) { return v.detail(id) })
}

// Statements returns what the device would be told now, whether or not it has heard it. From then on it has been given that.
func (s Devices) Statements(ctx context.Context, by fleet.Operator, id statement.DeviceID) (fleet.Statements, error) {
	return writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (none fleet.Statements, err error) {
		if err := cmp.Or(c.state.CheckNotFrozen(), c.assign(id)); err != nil {
			return none, err
		}
		r, err := c.find(id)
		if err != nil {
			return none, err
		}
		if r.UsesHawkbit() {
			return none, reason.WrongState.Because("device %s has a hawkBit client, which takes no signed statement", id).Then("let it poll the server")
		}
		goal := c.state.Goal(r.Device, c.now)
		if goal.Action == rollout.ActionHold && goal.Why.Code == reason.UnknownBoard {
			return none, goal.Why
		}
		deliveries, err := c.signer.deliver(c.state.Answer(r.Device, goal, c.now).Messages)
		return fleet.Statements{Deliveries: deliveries}, err
	})
}

// Label edits the operators' labels, which may bring the device into a campaign.
func (s Devices) Label(ctx context.Context, by fleet.Operator, id statement.DeviceID, edit fleet.LabelChange) (fleet.DeviceDetail, error) {
	return s.onDevice(ctx, by, fleet.Operate, id, func(c *change, r *store.Record) error {
		_, err := c.relabel(r, edit)
		return err
	})
}

// Revoke shuts a device out. An intent that it has accepted stays with it.
func (s Devices) Revoke(ctx context.Context, by fleet.Operator, id statement.DeviceID, seen fleet.RevokeRequest) (fleet.DeviceDetail, error) {
	return s.onDevice(ctx, by, fleet.Admin, id, func(c *change, r *store.Record) error {
		if seen.Fingerprint != nil {
			if err := r.CheckRevocable(*seen.Fingerprint); err != nil {
				return err
			}
		}
		if r.Revoke() {
			c.remember(r, rollout.Act{Deed: rollout.DeedRevoked, Key: r.Fingerprint()})
			c.note(r, "device.revoke", "its credential is revoked")
		}
		return nil
	})
}

// onDevice runs an operator's change to one device, and returns the device as that leaves it.
func (s *core) onDevice(ctx context.Context, by fleet.Operator, needs fleet.Role, id statement.DeviceID, do func(*change, *store.Record) error) (fleet.DeviceDetail, error) {
	return writeAs(ctx, s, by, needs, func(c *change) (none fleet.DeviceDetail, err error) {
		r, err := c.record(id)
		if err != nil {
			return none, err
		}
		if err := do(c, r); err != nil {
			return none, err
		}
		if err := c.stepCampaigns(); err != nil {
			return none, err
		}
		return c.detail(id)
	})
}

func spellLabels(labels map[string]string) string {
	if len(labels) == 0 {
		return "none"
	}
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		pairs = append(pairs, key+"="+labels[key])
	}
	return strings.Join(pairs, ", ")
}
