package agent

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"os"
	"sync"

	"pawl/internal/device"
	"pawl/internal/device/agent/download"
	"pawl/internal/device/agent/inbox"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/host"
	"pawl/internal/device/watch"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// RunOptions are what the program around an agent adds to the config.
type RunOptions struct {
	// Version is that of this Pawl, as the fleet is told it.
	Version string
	// Stderr gets the output of the commands that stages run.
	Stderr io.Writer

	// The rest is optional, and is for a service manager.

	// OnIdle is told, in words, what the agent waits for.
	OnIdle func(activity string)
	// Watchdog runs beside the loop, from its start until the context ends.
	// alive reports whether the loop is still taking steps.
	Watchdog func(ctx context.Context, alive func() bool)
}

// Run assembles the agent of a host, with its downloads, its inbox and its link
// to the fleet, and runs it until the context ends. If the state directory
// vanishes it starts over. It fails only if it cannot start.
func Run(ctx context.Context, h *host.Host, options RunOptions) error {
	for ctx.Err() == nil {
		if err := runOnce(ctx, h, options); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// runOnce runs the agent until the context ends or the state directory vanishes.
func runOnce(ctx context.Context, h *host.Host, run RunOptions) error {
	c := h.Config
	d, err := h.OpenDevice(h.QuerySlotPaths(ctx)...)
	if err != nil {
		return err
	}
	if err := d.Store.MakeDirs(); err != nil {
		return err
	}
	lock, err := d.Store.LockAgent(ctx)
	if err != nil {
		return err
	}
	defer lock.Release()

	var workers sync.WaitGroup
	defer workers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	wake := watch.NewSignal()
	if err := watch.Dirs(ctx, wake, c.StateDir); err != nil {
		return err
	}
	installer := h.Connect(wake.Raise)
	defer installer.Close()
	network := newNetwork(ctx, c, d, run.Version, wake.Raise)
	cache := download.New(download.Options{
		Dir: c.CacheDir(), Transport: network, Authorize: network.authorize, OnChange: wake.Raise,
		BytesPerSecond: int64(c.Download.RateLimit), KeepFreeBytes: int64(c.Download.KeepFree),
	})
	defer cache.Close()

	options := hostOptions(h, d, installer, run.Stderr)
	options.Bundles, options.OnIdle = cache, run.OnIdle
	network.attach(&options)
	workers.Go(func() { network.run(ctx) })
	if c.Download.Stream {
		options.Stream = network.stream
	}
	a := New(options)
	a.Meanwhile = func(ctx context.Context) func() { return a.withdrawOnChange(ctx, wake) }
	if len(c.InboxDirs) > 0 {
		workers.Go(func() { runInbox(ctx, d, c.InboxDirs) })
	}
	if run.Watchdog != nil {
		workers.Go(func() { run.Watchdog(ctx, a.alive) })
	}

	slog.Info("the agent is running", "version", run.Version, "state", c.StateDir)
	if err := a.loop(ctx, wake); err != nil {
		slog.Error("the state directory has vanished", "error", err)
	}
	return nil
}

// Confirm assembles as much of an agent as Agent.Confirm needs, and calls that.
func Confirm(ctx context.Context, h *host.Host, stderr io.Writer) (reason.Entry, error) {
	d, err := h.OpenExistingDevice()
	if err != nil {
		return reason.Entry{}, err
	}
	installer := h.Connect(nil)
	defer installer.Close()
	return New(hostOptions(h, d, installer, stderr)).Confirm(ctx)
}

// hostOptions holds what confirming a slot needs. Installing needs a cache too.
func hostOptions(h *host.Host, d *device.Device, installer rauc.Installer, stderr io.Writer) Options {
	conf, err := rauc.ReadSystemConf(h.Config.SystemConf)
	return Options{
		Config: h.Config, Device: d, Installer: installer, Random: rand.Reader,
		Commands: Exec{Timeout: h.Config.CommandTimeout.Duration},
		Stages: PlanFile{
			Path:   h.Config.EffectsFile,
			Runner: hook.Runner{Store: d.Store, Clock: d.Clock, Targets: runner.Targets{Stderr: stderr}, Env: os.Environ()},
		},
		NoActivate: err == nil && !conf.ActivateInstalled, SkipSame: conf.SlotsThatSkipSame(),
		ReadOnly: conf.ReadOnlySlots(), BootNext: err != nil || conf.Bootloader == "efi",
		CheckSlots: func(slots slot.Snapshot) error { return h.CheckPersistent(host.SlotPaths(slots)) },
	}
}

func runInbox(ctx context.Context, d *device.Device, dirs []string) {
	box := inbox.Inbox{Device: d, Dirs: dirs}
	if err := box.Run(ctx); err != nil {
		why := reason.Failure.Because("the inbox is not read: %v", err).Then("correct inbox_dirs, and restart the agent")
		if err := d.Store.Log(ctx, why.Entry(reason.Noted)); err != nil {
			slog.Error(why.Text)
		}
	}
}
