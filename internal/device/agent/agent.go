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
	"pawl/internal/device/agent/download"
	"pawl/internal/device/campaign"
	"pawl/internal/device/config"
	"pawl/internal/device/watch"
	"pawl/internal/rauc"
	"pawl/internal/wire/digest"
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
	// MarksSparesBad is its prevent-late-fallback, and StatusLasts whether RAUC would remember having written a slot.
	MarksSparesBad, StatusLasts bool

	// The rest is optional.

	// Stream returns how RAUC can reach a URL. Without it, nothing is streamed.
	Stream func(url string) rauc.Source
	// Throttled keeps streams for bundles that do not fit, since only a download obeys the rate limit.
	Throttled bool
	// CheckSlots can refuse a dispatch to these slots.
	CheckSlots func(slot.Snapshot) error
	// Received is how many bytes of a bundle have arrived. By default it looks into the config's cache.
	Received func(digest.SHA256) int64
	// BeforeReboot is called just before each run of reboot_command.
	BeforeReboot func(fallBack bool)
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
	// Run returns nil if the command exits with 0 in time. env adds to its environment.
	Run(ctx context.Context, command config.Command, env ...string) error
}

// Agent is one device's agent. It is not safe for concurrent use.
type Agent struct {
	Options
	settings campaign.Settings

	// What follows is lost with the process, and is then found out again.
	bundle                    bundleState
	answers                   [campaign.Gates]campaign.Answer
	health, reboot            campaign.CommandResult
	bootStage, confirmedStage campaign.CommandResult
	madeBootable, checkedIn   campaign.CommandResult
	markFailures              markFailures
	verified                  campaign.Verified
	verifiedSpare             campaign.VerifiedSpare
	doubts                    doubtSchedule
	// skippedBootStage is whether the last check went without that stage, for want of usable state or because bootStageWaits.
	skippedBootStage, bootStageWaits bool
	// justRan is the result that the last step recorded, if it did.
	justRan *campaign.CommandResult

	// milestone is how far the device had come when inventoryDue was last raised.
	milestone    string
	inventoryDue watch.Signal
	// outdated ends the loop after its step, for a start with other settings.
	outdated atomic.Bool
	// stepBegan is nil between steps.
	stepBegan atomic.Pointer[time.Time]
}

// New makes an agent. It touches nothing.
func New(options Options) *Agent {
	c := options.Config
	a := &Agent{Options: options, inventoryDue: watch.NewSignal(), settings: campaign.Settings{
		ImageVersion: c.ImageVersion, NoActivate: options.NoActivate, SkipSame: options.SkipSame, ReadOnly: options.ReadOnly, BootNext: options.BootNext,
		MarksSparesBad: options.MarksSparesBad, StatusLasts: options.StatusLasts,
		RequireHeardIntent: options.Device.RequireHeardIntent, Offline: c.Offline, Unmirrored: c.MirrorDir == "", FromHawkbit: c.Fleet.ComesFromHawkbit(),
		DownloadWindows: c.DownloadSchedule, InstallWindows: c.InstallSchedule, RebootWindows: c.RebootSchedule,
		Gates: gateRules(c), ManualReboot: c.Reboot == config.Manual, ExternalConfirm: c.Confirm == config.External,
		RetryBackoff: c.RetryBackoff.Duration, StallAfter: c.StallAfter.Duration, ReadyInterval: c.ReadyInterval.Duration,
		HealthInterval: c.HealthInterval.Duration, HealthDeadline: c.HealthDeadline.Duration, LinkDeadline: c.LinkDeadlineInForce(),
	}}
	a.Throttled = a.Throttled || !a.settings.WindowsAllowStream()
	if a.Received == nil {
		a.Received = func(bundle digest.SHA256) int64 { return download.Received(c.CacheDir(), bundle) }
	}
	return a
}
