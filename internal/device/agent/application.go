package agent

import (
	"context"

	"pawl/internal/device"
	"pawl/internal/device/agent/bus"
	"pawl/internal/device/agent/download"
	"pawl/internal/device/host"
	"pawl/internal/rauc"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// newBusService gives the product's application the functions that the command line has.
func newBusService(h *host.Host, d *device.Device, installer rauc.Installer, run RunOptions) *bus.Service {
	return bus.New(bus.Device{
		Status: d.Status, Writing: installer.Progress,
		CachedBytes: func(bundle digest.SHA256) int64 { return download.Received(h.Config.CacheDir(), bundle) },
		Approve: func(ctx context.Context, generation statement.Generation, by string) (reason.Entry, error) {
			return d.Grant(ctx, statement.Approve, generation, by)
		},
		Confirm: func(ctx context.Context) (reason.Entry, error) { return Confirm(ctx, h, run.Stderr) },
		CheckIn: func(ctx context.Context) error {
			_, err := CheckIn(ctx, h, run.Version)
			return err
		},
	})
}

// showOn has the agent tell the service what no record shows: a reboot, a step that could
// not be saved, and a bundle's version before its install.
func (a *Agent) showOn(service *bus.Service) {
	a.BeforeReboot = service.BeforeReboot
	afterStep, onIdle := a.AfterStep, a.OnIdle
	a.AfterStep = func() {
		service.Changed()
		if afterStep != nil {
			afterStep()
		}
	}
	a.OnIdle = func(activity string) {
		if manifest := a.bundle.manifest; manifest != nil {
			service.Inspected(a.bundle.artifact.SHA256, manifest.Version)
		}
		if onIdle != nil {
			onIdle(activity)
		}
	}
}
