package campaign

import (
	"time"

	"pawl/internal/device/window"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// Settings are the device owner's rules.
type Settings struct {
	// ImageVersion is the running version where RAUC has no record of one.
	ImageVersion string
	// NoActivate is RAUC's activate-installed=false.
	NoActivate bool
	// SkipSame are the slots with install-same=false.
	SkipSame []slot.Name
	// ReadOnly are the slots with readonly=true.
	ReadOnly []slot.Name
	// FromHawkbit is whether a hawkBit client may have installed the first image with the agent.
	FromHawkbit bool
	// BootNext is whether an activation may outlast marking its slot bad, as on EFI.
	BootNext bool
	// MarksSparesBad is RAUC's prevent-late-fallback. Every RAUC that has it records a write that breaks off.
	MarksSparesBad bool
	// StatusLasts is whether a slot without a status is one that RAUC has never written.
	StatusLasts bool
	// RequireHeardIntent demands that an intent was heard in this boot. It guards against a
	// filesystem that went back in time, where no mirror would show that.
	RequireHeardIntent bool
	// Offline means that the device waits for no word from its fleet.
	Offline bool
	// Unmirrored means that both copies of the record can go back in time together.
	Unmirrored bool

	DownloadWindows, InstallWindows, RebootWindows window.Schedule
	Gates                                          [Gates]GateRule
	ManualReboot, ExternalConfirm                  bool

	RetryBackoff, StallAfter       time.Duration
	ReadyInterval                  time.Duration
	HealthInterval, HealthDeadline time.Duration
	// LinkDeadline is zero if a new slot need not reach the fleet.
	LinkDeadline time.Duration
}

// Facts are what the agent has found out about the world outside the record.
type Facts struct {
	Now        clock.Instant
	Compatible string

	// Slots is nil while RAUC is busy or does not answer.
	Slots *slot.Snapshot
	// Unreachable says why, if RAUC does not answer.
	Unreachable *reason.Reason
	// Completion is RAUC's word on the active attempt, if the agent heard one.
	Completion *Completion

	// HasLedger is whether the ledger can be read.
	HasLedger bool
	// HasUnfinished is whether it has an effect that an attempt asked for, and that is not done.
	HasUnfinished bool
	// Effects words what the active attempt's hooks have left behind.
	Effects string
	// EffectsOwed is whether they have left an effect unsent.
	EffectsOwed bool
	// Redos are those that the ledger owes.
	Redos []Redo
	// EffectHold is an effect in doubt that a retry could not resolve.
	EffectHold *reason.Reason
	// Stage is the running system's confirmed stage, while that is to come.
	Stage StagePlan

	Bundle Bundle
	// Cached is whether all of the desired bundle has arrived. It may not be verified yet.
	Cached        bool
	Verified      Verified
	VerifiedSpare VerifiedSpare
	Link          Link
	// MadeBootable is the last run of that task, if nothing was written or activated since.
	MadeBootable CommandResult
	// CheckedIn is the check-in before a dispatch, if the agent has not had to wait since.
	CheckedIn CommandResult
	// MarksFailingFor is how long RAUC has failed to confirm the running slot, or to leave it.
	MarksFailingFor time.Duration
	// The last run of each outside command.
	Answers                                   [Gates]Answer
	Health, Reboot, BootStage, ConfirmedStage CommandResult
}

// StagePlan is what a plan says of its confirmed stage.
type StagePlan struct {
	HasEffects bool
	// Effects are their names, if the plan can be read.
	Effects []string
	// Soak is how long a slot must have been confirmed before the stage runs.
	Soak time.Duration
}

// Completion is how RAUC said that an install ended.
type Completion struct {
	Succeeded bool
	Error     string
}

// Bundle is how far the bundle of one intent has come.
type Bundle struct {
	Intent IntentID
	// Ready is whether it is verified in the cache, or pinned for streaming.
	Ready   bool
	Problem *reason.Reason
	// Retry is how soon the agent wants to try another way of getting it.
	Retry time.Duration
	// Inspected is whether RAUC was asked for its manifest. That stays nil if RAUC
	// could not read one; the install then fails or succeeds on its own merits.
	Inspected bool
	Manifest  *slot.Manifest
	// Streamed is whether RAUC is to fetch it by itself, and not from the cache.
	Streamed bool
	// IdleSinceInspect is whether the agent has had to wait since RAUC last opened it.
	IdleSinceInspect bool
}

// CommandResult is the last run of an outside command. It is not saved, so a new agent
// runs the command again.
type CommandResult struct {
	Intent IntentID
	At     clock.Instant
	// Failure is nil if the command succeeded.
	Failure *reason.Reason
	// FailingSince is when it first failed in this way.
	FailingSince clock.Instant
	// Output is what it printed, if it failed.
	Output string
}

// ranFor reports whether the command ran for this intent and in this boot.
func (c CommandResult) ranFor(intent IntentID, now clock.Instant) bool {
	return c.Intent == intent && c.At.Boot == now.Boot
}

// repeatAfter is the step that repeats a task once its last run is interval old.
func (c CommandResult) repeatAfter(task Task, intent IntentID, now clock.Instant, interval time.Duration) Step {
	if wait := interval - now.AtLeastSince(c.At); c.ranFor(intent, now) && wait > 0 {
		return Step{Hold: c.Failure, Wait: wait}
	}
	return Step{Do: task, Intent: intent}
}
