// Package agent is the loop that takes a device from its desired intent to a
// confirmed slot. It is the shell around package campaign: it gathers facts,
// lets the record decide, saves, and only then acts.
//
// Nothing here remembers what to do. A timer, a finished download, a signal
// from RAUC or a change to the state only wakes the loop, and every step starts
// again from the saved record. So there is no callback that could be stale.
//
// Run assembles an agent from a device's config. New takes the parts as given,
// so that a simulation can bring its own.
package agent

import (
	"context"
	"io"
	"sync/atomic"
	"time"

	"pawl/internal/device"
	"pawl/internal/device/campaign"
	"pawl/internal/device/config"
	"pawl/internal/rauc"
	"pawl/internal/wire/slot"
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
	// NoActivate is whether system.conf says activate-installed=false.
	NoActivate bool
	// SkipSame are the slots for which it says install-same=false.
	SkipSame []slot.Name
	// ReadOnly are those for which it says readonly=true. RAUC does not tell that over the bus.
	ReadOnly []slot.Name
	// BootNext is set unless it names a bootloader other than efi.
	BootNext bool

	// The rest is optional.

	// Stream returns how RAUC can reach a URL. Without it, nothing is streamed.
	Stream func(url string) rauc.Source
	// Throttled keeps streams for bundles that do not fit, since only a download obeys the rate limit.
	Throttled bool
	// CheckSlots can refuse a dispatch to these slots.
	CheckSlots func(slot.Snapshot) error
	// OnIdle is told, in words, what the agent waits for.
	OnIdle func(activity string)
	// AfterStep and CheckIn let the fleet hear of changes.
	AfterStep func()
	CheckIn   func(context.Context)
	// Link says how the check-ins have fared. With it, CheckIn must always try one.
	Link func() campaign.Link
	// Meanwhile is called before a task that may take long. Until stop has returned,
	// it calls Withdraw whenever the state or RAUC changes.
	Meanwhile func(context.Context) (stop func())
}

// Commands runs the owner's commands.
type Commands interface {
	// Run returns nil if the command exits with 0 in time.
	Run(ctx context.Context, command config.Command) error
}

// Agent is one device's agent. It is not safe for concurrent use.
type Agent struct {
	Options
	settings campaign.Settings

	// What follows is lost with the process, and is then found out again.
	bundle                    bundleState
	ready, health, reboot     campaign.CommandResult
	bootStage, confirmedStage campaign.CommandResult
	madeBootable, checkedIn   campaign.CommandResult
	markFailures              markFailures
	verified                  campaign.Verified
	doubts                    doubtSchedule
	// skippedBootStage is whether the last check went without that stage, for want of usable state.
	skippedBootStage bool
	// justRan is the result that the last step recorded, if it did.
	justRan *campaign.CommandResult

	// stepBegan is nil between steps.
	stepBegan atomic.Pointer[time.Time]
}

// New makes an agent. It touches nothing.
func New(options Options) *Agent {
	c := options.Config
	return &Agent{Options: options, settings: campaign.Settings{
		ImageVersion: c.ImageVersion, NoActivate: options.NoActivate, SkipSame: options.SkipSame, ReadOnly: options.ReadOnly, BootNext: options.BootNext,
		RequireHeardIntent: options.Device.RequireHeardIntent, Unmirrored: c.MirrorDir == "", FromHawkbit: c.Fleet.ComesFromHawkbit(),
		InstallWindows: c.InstallSchedule, RebootWindows: c.RebootSchedule,
		HasReadyCommand: len(c.ReadyCommand) > 0, ManualReboot: c.Reboot == config.Manual, ExternalConfirm: c.Confirm == config.External,
		RetryBackoff: c.RetryBackoff.Duration, StallAfter: c.StallAfter.Duration, ReadyInterval: c.ReadyInterval.Duration,
		HealthInterval: c.HealthInterval.Duration, HealthDeadline: c.HealthDeadline.Duration, LinkDeadline: c.LinkDeadline.Duration,
	}}
}
