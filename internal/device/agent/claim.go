package agent

import (
	"context"
	"net/http"
	"reflect"

	"pawl/internal/device"
	"pawl/internal/device/config"
	"pawl/internal/device/host"
	"pawl/internal/device/state"
	"pawl/internal/device/watch"
	"pawl/internal/platform/durable"
	"pawl/internal/platform/logline"
	"pawl/internal/wire/reason"
)

// claimState opens the device's state for its only agent.
func claimState(ctx context.Context, h *host.Host) (*device.Device, durable.Lock, error) {
	if _, err := h.Clock().Now(); err != nil {
		return nil, nil, err // No record can say in which boot it was written.
	}
	d, err := h.OpenDevice(h.QuerySlotPaths(ctx)...)
	if err != nil {
		return nil, nil, err
	}
	if err := d.Store.MakeDirs(); err != nil {
		return nil, nil, err
	}
	lock, err := d.Store.LockAgent(ctx)
	return d, lock, err
}

// openWithoutState returns a device on which every step fails as unusable state
// does, for the reason that its state could not be claimed.
func openWithoutState(h *host.Host, cause error) *device.Device {
	why := reason.Of(cause)
	if !state.IsUnusable(why) || state.IsLost(why) {
		why.Code = reason.StateUnwritable
	}
	d, clock := h.OpenReadOnlyDevice(why), h.Clock()
	if _, err := clock.Now(); err != nil {
		clock.BootIDFile = "" // The kernel's will do, since nothing is saved.
		d.Clock = clock
	}
	return d
}

// awaitRepair returns the config to start again with, once a new start would find something better:
// a faulty config has changed, or state that could not be claimed now can be. It also returns when the context ends.
func awaitRepair(ctx context.Context, h *host.Host, claimed bool, reload func() config.Config) config.Config {
	rereads := reload != nil && len(h.Config.ImageFaults()) > 0
	if claimed && !rereads {
		<-ctx.Done()
	}
	last := h.Config
	for sleep(ctx, repairInterval, nil); ctx.Err() == nil; sleep(ctx, repairInterval, nil) {
		if rereads {
			// A file that is being written looks sound while it is empty, so it must read the same twice.
			read := reload()
			if reflect.DeepEqual(read, last) && !reflect.DeepEqual(read, h.Config) {
				return read
			}
			last = read
		}
		if !claimed && canClaimState(ctx, h) {
			break
		}
	}
	return h.Config
}

// canClaimState also reports true if another agent has the state, since this one must then end.
func canClaimState(ctx context.Context, h *host.Host) bool {
	_, lock, err := claimState(ctx, h)
	if err == nil {
		lock.Release()
	}
	return err == nil || reason.Is(err, reason.StateBusy)
}

// onStateChange calls changed when the state changes or, where that cannot be watched, every so often.
func onStateChange(ctx context.Context, dir string, changed func()) {
	err := watch.Call(ctx, changed, dir)
	if err == nil {
		return
	}
	logline.Warn("the state is polled", "cause", err)
	go func() {
		for ; ctx.Err() == nil; sleep(ctx, repairInterval, nil) {
			changed()
		}
	}()
}

// refuseDownloads is the transport of an agent whose limits on downloads cannot be read.
type refuseDownloads struct{ cause error }

func (r refuseDownloads) RoundTrip(*http.Request) (*http.Response, error) { return nil, r.cause }

// logFaults tells the service's log and, through the device's own, the fleet.
func logFaults(ctx context.Context, d *device.Device, faults []*reason.Reason) {
	var entries []reason.Entry
	for _, fault := range faults {
		logline.Error(fault.Text, "code", fault.Code, "next", fault.Next)
		entries = append(entries, fault.Entry(reason.Noted))
	}
	if len(entries) > 0 {
		_ = d.Store.LogNews(ctx, entries...) // The loop reports state that cannot be written.
	}
}
