package cli

import (
	"context"
	"crypto/rand"
	"io"
	"log/slog"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/spf13/cobra"

	"pawl/internal/device"
	"pawl/internal/device/agent"
	"pawl/internal/device/agent/download"
	"pawl/internal/device/agent/inbox"
	"pawl/internal/device/config"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/runner"
	"pawl/internal/device/watch"
	"pawl/internal/platform/cmdline"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

func agentCommand() *cobra.Command {
	return &cobra.Command{
		Use: "agent", Short: "Install what is desired and confirm it, until told to stop", Args: cobra.NoArgs,
		RunE: run(func(ctx context.Context, env *environment, _ []string) error {
			env.logToStderr()
			keepSmall()
			for ctx.Err() == nil {
				if err := env.serve(ctx); err != nil && ctx.Err() == nil {
					return err
				}
			}
			return cmdline.Result(env.Output, struct{}{}, func() {})
		}),
	}
}

// keepSmall suits the runtime to a guest on somebody's product. By default its heap
// grows to 4 MiB before a collection, and it keeps caches for each processor.
func keepSmall() {
	debug.SetGCPercent(25)
	runtime.GOMAXPROCS(1)
}

// Serve runs the agent inside another program, on an installer of its choice.
func Serve(ctx context.Context, settings config.Config, connect rauc.Connect, stderr io.Writer) error {
	env := &environment{Output: &cmdline.Output{Stdout: io.Discard, Stderr: stderr}, config: settings, connect: connect}
	return env.serve(ctx)
}

// serve runs the agent until the context ends or the state directory vanishes.
func (e *environment) serve(ctx context.Context) error {
	d, err := e.nameDevice(devicesOf(glance(ctx, e.connect, rauc.Installer.Slots))...)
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

	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, stop := context.WithCancel(ctx)
	defer stop()

	wake := watch.NewSignal()
	if err := watch.Dirs(ctx, wake, e.config.StateDir); err != nil {
		return err
	}
	installer := e.connect(wake.Raise)
	defer installer.Close()
	link, err := e.newLink(ctx, d)
	if err != nil {
		return err
	}
	cache := download.New(download.Options{
		Dir: e.config.CacheDir(), Transport: link, Authorize: link.authorize, OnChange: wake.Raise,
		BytesPerSecond: int64(e.config.Download.RateLimit), KeepFreeBytes: int64(e.config.Download.KeepFree),
	})
	defer cache.Close()

	options := e.agentOptions(d, installer)
	options.Bundles, options.OnRest = cache, showActivity
	if fleet := link.fleet; fleet != nil {
		options.AfterStep, options.BeforeReboot = fleet.Changed, fleet.Flush
		helpers.Go(func() { fleet.Run(ctx) })
	}
	if e.config.Download.Stream {
		options.Stream = link.stream
	}
	loop := agent.New(options)
	helpers.Go(func() { e.readInbox(ctx, d) })
	helpers.Go(func() { feedWatchdog(ctx, func() bool { return loop.StepAge() < e.config.StallAfter.Duration }) })

	slog.Info("the agent is running", "version", cmdline.Version(), "state", e.config.StateDir)
	if err := loop.Run(ctx, wake); err != nil {
		slog.Error("the state directory has vanished", "error", err)
	}
	return nil
}

// agentOptions holds what confirming a slot needs. Installing needs a cache too.
func (e *environment) agentOptions(d *device.Device, installer rauc.Installer) agent.Options {
	conf, err := rauc.ReadSystemConf(e.config.SystemConf)
	return agent.Options{
		Config: e.config, Device: d, Installer: installer, Random: rand.Reader,
		Commands: agent.Exec{Timeout: e.config.CommandTimeout.Duration},
		Stages: agent.PlanFile{
			Path:   e.config.EffectsFile,
			Runner: hook.Runner{Store: d.Store, Clock: d.Clock, Targets: runner.Targets{Stderr: e.Stderr}, Env: os.Environ()},
		},
		LeavesInactive: err == nil && !conf.ActivateInstalled,
		CheckSlots:     func(slots slot.Snapshot) error { return e.checkStateLasts(devicesOf(slots)) },
	}
}

func (e *environment) readInbox(ctx context.Context, d *device.Device) {
	if len(e.config.InboxDirs) == 0 {
		return
	}
	box := inbox.Inbox{Device: d, Dirs: e.config.InboxDirs}
	if err := box.Run(ctx); err != nil {
		why := reason.Failure.Because("the inbox is not read: %v", err).Then("correct inbox_dirs, and restart the agent")
		if err := d.Store.Log(ctx, why.Entry(reason.Noted)); err != nil {
			slog.Error(why.Text)
		}
	}
}
