package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"sync"

	"pawl/internal/device"
	"pawl/internal/device/agent/download"
	"pawl/internal/device/agent/inbox"
	"pawl/internal/device/config"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/host"
	"pawl/internal/device/state"
	"pawl/internal/device/watch"
	"pawl/internal/platform/logline"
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

	// The rest is optional.

	// Reload reads the config again, which the agent does while that has a fault.
	Reload func() config.Config
	// OnIdle is told, in words, what the agent waits for.
	OnIdle func(activity string)
	// BusAddress is the bus on which the product's application finds the agent.
	BusAddress string
	// Watchdog runs beside the loop, from its start until the context ends.
	// alive reports whether the loop is still taking steps.
	Watchdog func(ctx context.Context, alive func() bool)
}

// Run assembles the agent of a host, with its downloads, its inbox and its link
// to the fleet, and runs it until the context ends. It outlives faulty settings and
// unusable state, and fails only if another agent is running.
func Run(ctx context.Context, h *host.Host, options RunOptions) error {
	go h.Clock().Watch(ctx)
	for current := *h; ctx.Err() == nil; {
		current.Config = current.Config.WithSite()
		var err error
		if current.Config, err = runOnce(ctx, &current, options); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

// runOnce runs the agent until the context ends, the state directory vanishes or a
// fault is repaired. It returns the config to start again with.
func runOnce(ctx context.Context, h *host.Host, run RunOptions) (config.Config, error) {
	c := h.Config
	d, lock, err := claimState(ctx, h)
	claimed := err == nil
	switch {
	case claimed:
		defer lock.Release()
	case reason.Is(err, reason.StateBusy):
		return c, err
	default:
		d, c.InboxDirs = openWithoutState(h, err), nil
		if _, err := h.OpenExistingDevice(); err != nil {
			c.Fleet = config.Fleet{} // Its credential is out of reach too, and a new one would be a stranger's.
		}
	}
	logFaults(ctx, d, h.Config.Faults())

	var workers sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	repaired := make(chan config.Config, 1)
	workers.Go(func() {
		repaired <- awaitRepair(ctx, h, claimed, run.Reload)
		stop()
	})
	defer workers.Wait()
	defer stop()

	wake := watch.NewSignal()
	installer := h.Connect(wake.Raise)
	defer installer.Close()
	service := newBusService(h, d, installer, run)
	onStateChange(ctx, c.StateDir, func() {
		wake.Raise()
		service.Changed()
	})
	network := newNetwork(ctx, c, d, run.Version, wake.Raise)
	var transport http.RoundTripper = network
	if doubt := c.DownloadDoubt(); doubt != nil {
		transport = refuseDownloads{doubt}
	}
	cache := download.New(download.Options{
		Dir: c.CacheDir(), Transport: transport, Authorize: network.authorize, OnChange: wake.Raise,
		BytesPerSecond: int64(c.Download.RateLimit), KeepFreeBytes: int64(c.Download.KeepFree),
		Budget: c.Download.Limits().Budget, Usage: d.Store, Now: d.Clock.Now,
	})
	defer cache.Close()

	options := hostOptions(h, d, installer, run.Stderr)
	options.Bundles, options.OnIdle = cache, run.OnIdle
	network.attach(&options)
	workers.Go(func() { network.run(ctx) })
	if c.Download.Stream {
		options.Stream, options.Throttled = network.stream, c.Download.RateLimit > 0
	}
	a := New(options)
	a.Meanwhile = func(ctx context.Context) func() { return a.withdrawOnChange(ctx, wake) }
	workers.Go(func() { a.runBeside(ctx, h, run.Version, wake.Raise) })
	if run.BusAddress != "" {
		a.showOn(service)
		workers.Go(func() { service.Run(ctx, run.BusAddress) })
	}
	if len(c.InboxDirs) > 0 {
		workers.Go(func() { runInbox(ctx, d, c.InboxDirs, reporter(c, d, run.Version)) })
	}
	if run.Watchdog != nil {
		workers.Go(func() { run.Watchdog(ctx, a.alive) })
	}

	logline.Info("the agent is running", "version", run.Version, "state", c.StateDir)
	if err := a.loop(ctx, wake, hostStandby(h, a)); err != nil {
		logline.Error("the state directory has vanished", "error", err)
	}
	stop()
	return <-repaired, nil
}

// Confirm assembles as much of an agent as Agent.Confirm needs, and calls that.
func Confirm(ctx context.Context, h *host.Host, stderr io.Writer) (reason.Entry, error) {
	d, unusable := h.OpenExistingDevice()
	unusable = cmp.Or(unusable, h.Config.StateDoubt())
	if unusable != nil {
		d = openWithoutState(h, unusable)
	}
	installer := h.Connect(nil)
	defer installer.Close()
	a := New(hostOptions(h, d, installer, stderr))
	if unusable == nil {
		answer, err := a.Confirm(ctx)
		if !state.IsUnusable(err) {
			return answer, err
		}
		unusable = err
	}
	answer, err := hostStandby(h, a).Confirm(ctx)
	if err != nil {
		return answer, fmt.Errorf("%w; %w", unusable, err)
	}
	return answer, nil
}

func hostStandby(h *host.Host, a *Agent) *Standby {
	return &Standby{Agent: a, StatusLasts: h.SlotStatusLasts, Confirmed: flagFile("/run/pawl-confirmed")}
}

// flagFile is a BootFlag, if it lies on a tmpfs.
type flagFile string

func (f flagFile) Raise() error { return os.WriteFile(string(f), nil, 0o600) }

func (f flagFile) IsRaised() bool {
	_, err := os.Stat(string(f))
	return err == nil
}

// hostOptions holds what confirming a slot needs. Installing needs a cache too.
func hostOptions(h *host.Host, d *device.Device, installer rauc.Installer, stderr io.Writer) Options {
	conf, err := rauc.ReadSystemConf(h.Config.SystemConf)
	return Options{
		Config: h.Config, Device: d, Installer: installer, Random: rand.Reader,
		Commands: Exec{Timeout: h.Config.CommandTimeout.Duration, Secrets: h.Secrets},
		Stages: PlanFile{
			Path: h.Config.EffectsFile,
			Runner: hook.Runner{
				Store: d.Store, Clock: d.Clock, Targets: runner.Targets{Stderr: stderr, Secrets: h.Secrets}, Env: os.Environ(),
				ReadSlots: h.RecordedSlots, HasFleet: h.Config.Fleet.Enabled(),
			},
		},
		NoActivate: err == nil && !conf.ActivateInstalled, SkipSame: conf.SlotsThatSkipSame(),
		ReadOnly: conf.ReadOnlySlots(), BootNext: err != nil || conf.Bootloader == "efi",
		MarksSparesBad: conf.PreventLateFallback, StatusLasts: h.SlotStatusLasts(),
		CheckSlots: func(slots slot.Snapshot) error { return h.CheckPersistent(host.SlotPaths(slots)) },
	}
}

func runInbox(ctx context.Context, d *device.Device, dirs []string, report inbox.Reporter) {
	box := inbox.Inbox{Device: d, Dirs: dirs, Report: report}
	if err := box.Run(ctx); err != nil {
		why := reason.Failure.Because("the inbox is not read: %v", err).Then("correct inbox_dirs, and restart the agent")
		if err := d.Store.Log(ctx, why.Entry(reason.Noted)); err != nil {
			logline.Error(why.Text)
		}
	}
}
