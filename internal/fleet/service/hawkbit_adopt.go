package service

import (
	"context"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Adopt adds a device from hawkBit, or gives one another target token. With no token, it
// also lets a gateway token speak again for a device that has had the agent.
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
		handedBack := adoption.Token == "" && r.HandBack()
		changed, err := r.Adopt(rollout.Adoption(adoption))
		switch {
		case err != nil:
			return detail, err
		case handedBack:
			c.note(r, "device.adopt", "a gateway token may speak for it again")
		case changed && adoption.Token != "":
			c.note(r, "device.adopt", "adopted from hawkBit, with a target token")
		case changed:
			c.note(r, "device.adopt", "adopted from hawkBit")
		}
		if err := c.stepCampaigns(); err != nil {
			return detail, err
		}
		if detail, err = c.detail(id); !changed && !handedBack {
			detail.Unchanged = "the fleet has adopted device " + string(id) + " like this already"
		}
		return detail, err
	})
}
