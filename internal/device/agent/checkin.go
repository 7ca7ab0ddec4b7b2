package agent

import (
	"context"
	"errors"

	"pawl/internal/device/agent/contact"
	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/host"
	"pawl/internal/wire/reason"
)

// CheckIn checks in now: through the running agent, or else in this process.
// It fails unless the fleet answered and accepted the device.
func CheckIn(ctx context.Context, h *host.Host, version string) (uplink.Contact, error) {
	result, err := contact.CheckIn(ctx, h.Config.StateDir)
	if errors.Is(err, contact.ErrNoAgent) {
		result, err = checkInAlone(ctx, h, version)
	}
	if err == nil && result.Failure != nil {
		return result, result.Failure
	}
	return result, err
}

// checkInAlone makes the state of a new device, as the agent's first start would.
func checkInAlone(ctx context.Context, h *host.Host, version string) (uplink.Contact, error) {
	if !h.Config.Fleet.Enabled() {
		return uplink.Contact{}, reason.BadConfig.Because("the config names no fleet").Then("set fleet.url")
	}
	d, err := h.OpenDevice(h.QuerySlotPaths(ctx)...)
	if err == nil {
		err = d.Store.MakeDirs()
	}
	if err != nil {
		return uplink.Contact{}, err
	}
	link, err := newUplink(ctx, h.Config, d, version, false, func() {})
	if err != nil {
		return uplink.Contact{}, err
	}
	return link.CheckInNow(ctx), ctx.Err()
}
