package service

import (
	"context"
	"maps"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// Devices shows and changes devices for operators. Links is what devices themselves use.
type Devices struct{ *core }

// Get returns all that the fleet knows of one.
func (s Devices) Get(ctx context.Context, by fleet.Operator, id statement.DeviceID) (fleet.DeviceDetail, error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (fleet.DeviceDetail, error) { return v.detail(id) })
}

// Label edits the operators' labels, which may bring the device into a campaign.
func (s Devices) Label(ctx context.Context, by fleet.Operator, id statement.DeviceID, edit fleet.LabelChange) (fleet.DeviceDetail, error) {
	return s.onDevice(ctx, by, operateInScope, id, func(c *change, r *store.Record) error {
		_, err := c.relabel(r, edit)
		return err
	})
}

// Revoke shuts a device out. An intent that it has accepted stays with it.
func (s Devices) Revoke(ctx context.Context, by fleet.Operator, id statement.DeviceID, seen fleet.RevokeRequest) (fleet.DeviceDetail, error) {
	return s.onDevice(ctx, by, adminInScope, id, func(c *change, r *store.Record) error {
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
func (s *core) onDevice(ctx context.Context, by fleet.Operator, needs fleet.Access, id statement.DeviceID, do func(*change, *store.Record) error) (fleet.DeviceDetail, error) {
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
