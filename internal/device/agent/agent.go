// Package agent is the loop that takes a device from its desired intent to a
// confirmed slot. It is the shell around package campaign: it gathers facts,
// lets the record decide, saves, and only then acts.
//
// Nothing here remembers what to do. A timer, a finished download, a signal
// from RAUC or a change to the state only wakes the loop, and every step starts
// again from the saved record. So there is no callback that could be stale.
package agent

import (
	"context"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"pawl/internal/device"
	"pawl/internal/device/campaign"
	"pawl/internal/device/config"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

const (
	// Again is the wait after a step that did something.
	Again = time.Nanosecond
	// errorPause is the wait after a step that failed.
	errorPause = 5 * time.Second
	// errorQuiet is the part of it that nothing cuts short, since the failed step's
	// own writes would wake the loop.
	errorQuiet = 500 * time.Millisecond
)

// Options are all that an agent touches.
type Options struct {
	Config    config.Config
	Device    *device.Device
	Installer rauc.Installer
	Bundles   Bundles
	Commands  Commands
	Stages    Stages
	Random    io.Reader
	// LeavesInactive is whether system.conf says activate-installed=false.
	LeavesInactive bool

	// The rest is optional.

	// Stream returns how RAUC can reach a URL. Without it, nothing is streamed.
	Stream func(url string) rauc.Source
	// CheckSlots can refuse a dispatch to these slots.
	CheckSlots func(slot.Snapshot) error
	// OnRest hears, in words, what the agent waits for.
	OnRest func(activity string)
	// AfterStep and BeforeReboot let the fleet hear of changes.
	AfterStep    func()
	BeforeReboot func(context.Context)
}

// Commands runs the owner's commands.
type Commands interface {
	// Run returns nil if the command exits with 0 in time.
	Run(ctx context.Context, command config.Command) error
}

// Agent is one device's agent. Its methods are not for concurrent use, except StepAge.
type Agent struct {
	Options
	settings campaign.Settings

	// What follows is lost with the process, and is then found out again.
	bundle                       bundleMemo
	ready, health, reboot, stage campaign.Trial
	doubts                       doubtMemo

	stepBegan atomic.Pointer[time.Time]
}

// New makes an agent. It touches nothing.
func New(options Options) *Agent {
	c := options.Config
	return &Agent{Options: options, settings: campaign.Settings{
		ImageVersion: c.ImageVersion, LeavesInactive: options.LeavesInactive, MustHear: options.Device.MustHear,
		InstallWindows: c.InstallSchedule, RebootWindows: c.RebootSchedule,
		AsksReady: len(c.ReadyCommand) > 0, ManualReboot: c.Reboot == config.Manual, ExternalConfirm: c.Confirm == config.External,
		RetryBackoff: c.RetryBackoff.Duration, StallAfter: c.StallAfter.Duration, ReadyInterval: c.ReadyInterval.Duration,
		HealthInterval: c.HealthInterval.Duration, HealthDeadline: c.HealthDeadline.Duration,
	}}
}

// Run takes steps until the context ends, and sleeps between them until wake
// or a step's own timer. It fails only if the state directory is gone.
func (a *Agent) Run(ctx context.Context, wake <-chan struct{}) error {
	var lastFailure string
	for ctx.Err() == nil {
		a.stepBegan.Store(new(time.Now()))
		wait, err := a.Step(ctx)
		a.stepBegan.Store(nil)
		if a.AfterStep != nil {
			a.AfterStep()
		}
		switch {
		case err == nil || ctx.Err() != nil:
			lastFailure = ""
		case reason.Is(err, reason.StateMissing):
			return err
		default:
			if err.Error() != lastFailure {
				lastFailure = err.Error()
				slog.Error(lastFailure, "code", reason.Of(err).Code)
			}
			sleep(ctx, errorQuiet, nil)
		}
		sleep(ctx, wait, wake)
	}
	return nil
}

// StepAge is how long the present step has run, or zero between steps.
func (a *Agent) StepAge() time.Duration {
	if began := a.stepBegan.Load(); began != nil {
		return time.Since(*began)
	}
	return 0
}

// sleep waits for wake, and at most for limit unless that is zero.
func sleep(ctx context.Context, limit time.Duration, wake <-chan struct{}) {
	var timer <-chan time.Time
	if limit > 0 {
		timer = time.After(limit)
	}
	select {
	case <-ctx.Done():
	case <-wake:
	case <-timer:
	}
}
