// Package host turns a device's config into the real things that it names: the
// clock, the state on its disk, its id and trust files, and RAUC. The agent and
// every command start from here, so all of them see one device in one way.
package host

import (
	"cmp"
	"context"
	"crypto/rand"

	"pawl/internal/device"
	"pawl/internal/device/config"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock/sysclock"
	"pawl/internal/platform/durable"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/internal/wire/visible"
)

// Host is the system that this process runs on.
type Host struct {
	Config  config.Config
	Connect rauc.Connect
	// TrustRequired is whether the trust file must exist even at its default path.
	TrustRequired bool
	// OnLog, if set, is called with each entry that this process logs.
	OnLog func(reason.Entry)
}

// Clock is the kernel's clock, trusted as far as the config says.
func (h *Host) Clock() sysclock.Clock {
	return sysclock.Clock{BootIDFile: h.Config.BootIDFile, TrustRTC: h.Config.TrustRTC}
}

// OpenStore names the state, and refuses a place that is in doubt or where it would not last.
// slotPaths are devices or mount points of slots that the caller knows of.
func (h *Host) OpenStore(slotPaths ...string) (*state.Store, error) {
	if err := cmp.Or(h.Config.StateDoubt(), h.CheckPersistent(slotPaths)); err != nil {
		return nil, err
	}
	id, err := h.ReadDeviceID()
	if err != nil {
		return nil, err
	}
	store := h.newStore(id, durable.OS{})
	if err := cmp.Or(h.Config.NewStateDoubt(), h.Config.HawkbitDoubt()); err != nil && !store.Exists() {
		return nil, err
	}
	// Every device would have this id, and a target would take their effects for one.
	if variable := visible.Variable(string(id)); variable != "" && !store.Exists() {
		return nil, reason.BadConfig.Because("device_id_file %s has the variable %s, which is not expanded", h.Config.DeviceIDFile, variable).
			Then("put the device's own id in the file")
	}
	return store, nil
}

func (h *Host) newStore(id statement.DeviceID, fsys durable.FS) *state.Store {
	return state.Open(state.Options{
		Dir: h.Config.StateDir, MirrorDir: h.Config.MirrorDir, Device: id, OtherDevice: h.otherDevice(id), Trust: h.ReadTrust,
		FS: fsys, Clock: h.Clock(), Random: rand.Reader, StillRuns: runner.StillRuns, OnLog: h.OnLog,
	})
}

// OpenDevice returns the device, whether or not it has state yet.
func (h *Host) OpenDevice(slotPaths ...string) (*device.Device, error) {
	store, err := h.OpenStore(slotPaths...)
	return h.newDevice(store), err
}

// OpenReadOnlyDevice returns the device as far as its state can be read. Every change fails with cause.
func (h *Host) OpenReadOnlyDevice(cause error) *device.Device {
	id, _ := h.ReadDeviceID() // Without the file, the state is taken to be this device's.
	return h.newDevice(h.newStore(id, durable.ReadOnly(durable.OS{}, cause)))
}

func (h *Host) newDevice(store *state.Store) *device.Device {
	return &device.Device{
		Store: store, Clock: h.Clock(), RequireHeardIntent: h.Config.RequireHeardIntent(),
		Slots: h.querySlots, ImageVersion: h.Config.ImageVersion, DataLimits: h.Config.Download.Limits(),
		Compatible: func(ctx context.Context) string { return tryQuery(ctx, h.Connect, rauc.Installer.System).Compatible },
	}
}

// OpenExistingDevice returns the device if it has state. Where it has none, a
// command must make none, since the data partition may only be late. State in a
// sound state_dir that OpenStore refuses, as for a mirror that is not mounted, can be read.
func (h *Host) OpenExistingDevice() (*device.Device, error) {
	d, err := h.OpenDevice()
	switch {
	case err == nil && d.Store.Exists():
		return d, nil
	case err == nil:
		return nil, reason.StateMissing.Because("there is no state in %s", h.Config.StateDir)
	}
	if d = h.OpenReadOnlyDevice(err); d.Store.Exists() && h.checkPersistent(nil, h.Config.StateDir) == nil {
		return d, nil
	}
	return nil, err
}
