package agent

import (
	"context"
	"crypto/rand"

	"pawl/internal/device"
	"pawl/internal/device/agent/inbox"
	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/config"
	"pawl/internal/device/host"
	"pawl/internal/platform/durable"
)

// Report gathers what a check-in would say. The agent need not be running.
func Report(ctx context.Context, h *host.Host, version string) (uplink.Unsent, error) {
	d, err := h.OpenExistingDevice()
	if err != nil {
		return uplink.Unsent{}, err
	}
	return reporter(h.Config, d, version)(ctx)
}

func reporter(c config.Config, d *device.Device, version string) inbox.Reporter {
	options := uplink.Options{Config: c.Fleet, StateDir: c.StateDir, Device: d, FS: durable.OS{}, Clock: d.Clock, Random: rand.Reader, Agent: version}
	return func(ctx context.Context) (uplink.Unsent, error) {
		if doubt := c.Doubt("fleet.credential_file"); doubt != nil {
			return uplink.Unsent{}, doubt // A new credential would be a stranger's.
		}
		return uplink.ReadUnsent(ctx, options)
	}
}
