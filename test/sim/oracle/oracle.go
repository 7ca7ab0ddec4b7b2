// Package oracle holds the simulation's checkers. It hears what crosses the edge
// of a device or a fleet: what was sent to it, what it answered and claimed, and
// what RAUC and the effects' targets really did.
//
// It imports nothing of Pawl and reads none of its records, so the two cannot
// share a mistake.
package oracle

import (
	"fmt"
	"time"
)

// Checker names one way of breaking a promise.
type Checker string

// The checkers.
const (
	StaleInstall    Checker = "stale-install"
	StaleEffect     Checker = "stale-effect"
	Unpermitted     Checker = "unpermitted"
	FallenMark      Checker = "fallen-mark"
	TwoWriters      Checker = "two-writers"
	RepeatedEffect  Checker = "repeated-effect"
	ForgottenEffect Checker = "forgotten-effect"
	LostDoubt       Checker = "lost-doubt"
	InventedOutcome Checker = "invented-outcome"
	FalseAnswer     Checker = "false-answer"
	SilentRefusal   Checker = "silent-refusal"
	LostFallback    Checker = "lost-fallback"
	UnwantedStage   Checker = "unwanted-stage"
	SkippedWork     Checker = "skipped-work"
	NotWithdrawn    Checker = "not-withdrawn"
)

// Violation is a broken promise.
type Violation struct {
	Checker Checker
	Text    string
}

func (v *Violation) Error() string { return string(v.Checker) + ": " + v.Text }

// Tick orders the things that the oracle has heard.
type Tick int

// Device is the truth about one device.
type Device struct {
	judge
	tick Tick

	ordering
	slots
	effects
	past
	refusals
	wanted
	boots
	holds
	progress
	oldData
}

// New begins with a device that runs its factory image from side 0.
func New(report func(*Violation)) *Device {
	d := &Device{judge: report}
	d.attempts, d.done, d.deeds, d.running = map[string]*attempt{}, map[Deed]bool{}, map[string]Deed{}, map[Deed]bool{}
	d.landsBy = map[Deed]time.Duration{}
	d.ordered, d.sentAt, d.forgotten, d.counted = map[Deed]bool{}, map[Deed]Tick{}, map[Deed]bool{}, map[Deed]bool{}
	return d
}

// Now is a tick after all that has been heard.
func (d *Device) Now() Tick {
	d.tick++
	return d.tick
}

// judge takes the violations.
type judge func(*Violation)

// Require reports a violation unless the condition holds.
func (report judge) Require(holds bool, checker Checker, format string, args ...any) {
	if !holds {
		report(&Violation{checker, fmt.Sprintf(format, args...)})
	}
}
