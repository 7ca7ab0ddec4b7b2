package cli

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"pawl/internal/device/config"
	"pawl/internal/device/state"
	"pawl/internal/device/state/volume"
	"pawl/internal/platform/clock/sysclock"
	"pawl/internal/platform/cmdline"
	"pawl/internal/platform/durable"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// environment is what a command starts from.
type environment struct {
	*cmdline.Output
	config  config.Config
	connect rauc.Connect
	// trustNamed is whether the command line named the trust file, which must then exist.
	trustNamed bool
	// onLog, if set before openStore, hears what the store logs.
	onLog func(reason.Entry)
}

// run makes a cobra RunE of an action that needs the config.
func run(action func(ctx context.Context, env *environment, args []string) error) func(*cobra.Command, []string) error {
	return runWith(config.Load, action)
}

func runWith(load func(path string) (config.Config, error), action func(context.Context, *environment, []string) error) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return cmdline.Run(func(ctx context.Context, out *cmdline.Output, args []string) error {
			loaded, err := load(cmd.Flag("config").Value.String())
			if err != nil {
				return err
			}
			if loaded.Skipped != nil {
				out.Warnf("%v; this Pawl skips it", loaded.Skipped)
			}
			return action(ctx, &environment{Output: out, config: loaded, connect: rauc.OverSystemBus}, args)
		})(cmd, args)
	}
}

func (e *environment) clock() sysclock.Clock {
	return sysclock.Clock{BootIDFile: e.config.BootIDFile, TrustRTC: e.config.TrustRTC}
}

// openStore names the state, and refuses a place where it would not last.
// slotPaths are devices or mount points of slots that the caller knows of.
func (e *environment) openStore(slotPaths ...string) (*state.Store, error) {
	if err := e.checkStateLasts(slotPaths); err != nil {
		return nil, err
	}
	device, err := e.configuredDevice()
	if err != nil {
		return nil, err
	}
	return state.Open(state.Options{
		Dir: e.config.StateDir, MirrorDir: e.config.MirrorDir, Device: device, Trust: e.configuredTrust,
		FS: durable.OS{}, Clock: e.clock(), Random: rand.Reader, OnLog: e.onLog,
	}), nil
}

func (e *environment) checkStateLasts(slotPaths []string) error {
	if e.config.AllowVolatileState {
		return nil
	}
	slots := volume.Slots{Paths: slotPaths}
	conf, _ := rauc.ReadSystemConf(e.config.SystemConf) // It is optional, and pawl doctor reports a bad one.
	for _, configured := range conf.Slots {
		slots.Paths = append(slots.Paths, configured.Device)
		// Slots that are plain files belong to a test bench, not to this system.
		if info, err := os.Stat(configured.Device); err == nil && info.Mode()&fs.ModeDevice != 0 {
			slots.IncludeRoot = true
		}
	}
	if err := volume.CheckPersistent(e.config.StateDir, slots); err != nil || e.config.MirrorDir == "" {
		return err
	}
	return volume.CheckPersistent(e.config.MirrorDir, slots)
}

// configuredDevice reads device_id_file, and returns "" if none is set.
func (e *environment) configuredDevice() (statement.DeviceID, error) {
	if e.config.DeviceIDFile == "" {
		return "", nil
	}
	content, err := os.ReadFile(e.config.DeviceIDFile)
	if err != nil {
		return "", reason.StateMissing.Because("read device_id_file: %v", err).Then("make the file, or correct its path")
	}
	// A device tree ends its serial-number with a NUL.
	device := statement.DeviceID(bytes.Trim(content, "\uFEFF \t\r\n\x00"))
	if err := device.Check(); err != nil {
		return "", reason.StateDamaged.Because("device_id_file %s: %v", e.config.DeviceIDFile, err).Then("put the id alone in the file")
	}
	return device, nil
}

// configuredTrust reads trust_file, and returns nil if the device has none.
func (e *environment) configuredTrust() (*statement.Trust, error) {
	content, err := os.ReadFile(e.config.TrustFile)
	if e.config.TrustFile == "" || e.config.TrustFile == config.DefaultTrustFile && !e.trustNamed && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, reason.BadTrust.Because("read the trust file: %v", err).Then("check its path")
	}
	trust, err := statement.ParseTrust(e.config.TrustFile, content)
	return &trust, err
}
