package campaign

import (
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// This file keeps a device from confirming a release that could not be updated again.
// If the fleet answered before the reboot, the new slot must reach it too, or is left.
// The old slot then tries, to tell a broken release from an outage.

const (
	// maxGivenBack bounds the attempts that one intent gets back. An old slot
	// whose link is only slow to come up would otherwise excuse a broken release for ever.
	maxGivenBack = 3
	// triesPerDeadline is how often a slot that needs the fleet tries, at the least.
	triesPerDeadline = 10
	// graceDivisor gives the old slot a sixth of link_deadline to bring its network up.
	graceDivisor = 6
)

// The tasks of this rule.
const (
	CheckIn            Task = "check-in"
	FailLinkCheck      Task = "fail-link-check"
	FinishConfirmation Task = "finish-confirmation"
)

// Link is how the check-ins of this agent have fared. It is zero until one has ended.
type Link struct {
	// At is when the last one ended, and Failure why the fleet did not accept it, if it did not.
	At      clock.Instant
	Failure *reason.Reason
	// FailingSince is when the first of the failures in a row ended.
	FailingSince clock.Instant
	// Reached is whether the fleet has accepted any.
	Reached bool
	// LedgerBehind is whether the fleet last said that the ledger went back in time.
	LedgerBehind bool
	// PendingHold is a hold that the fleet has sent, until it is certain to be saved.
	PendingHold *reason.Reason
	// HasFleet is false where no check-in will ever be made.
	HasFleet bool
}

// Up reports whether the fleet accepted the last check-in.
func (l Link) Up() bool { return l.Reached && l.Failure == nil }

// After returns the link after one more check-in.
func (l Link) After(failure *reason.Reason, now clock.Instant) Link {
	if l.Failure == nil {
		l.FailingSince = now
	}
	l.At, l.Failure, l.Reached = now, failure, l.Reached || failure == nil
	return l
}

// failedAfter reports whether a check-in has failed at least d after a moment of this boot.
func (l Link) failedAfter(moment clock.Instant, d time.Duration) bool {
	return l.Failure != nil && l.At.Uptime()-moment.Uptime() >= d
}

// retry is the step that checks in until one has failed at least d after a moment of this boot.
func (l Link) retry(moment clock.Instant, d time.Duration, now clock.Instant, s Settings) Step {
	interval := min(s.LinkDeadline/triesPerDeadline, moment.Uptime()+d-l.At.Uptime())
	return CommandResult{At: l.At}.repeatAfter(CheckIn, IntentID{}, now, max(interval, time.Millisecond))
}

// LinkCheck is how far an attempt's slot has come in showing that it reaches the fleet.
type LinkCheck struct {
	// Required is whether the slot must reach the fleet to be confirmed, and Passed whether it has.
	Required bool `json:"required,omitzero"`
	Passed   bool `json:"passed,omitzero"`
	// HealthyIn is the last boot in which the slot passed its check, and lacked only the fleet.
	HealthyIn clock.BootID `json:"healthy_in,omitempty"`
	// Failure says why the slot did not reach the fleet, once it is left for that.
	Failure string `json:"failure,omitempty"`
	// CutShort is whether a restart, and not link_deadline, ended its time.
	CutShort bool `json:"cut_short,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// NoteLinkBeforeReboot settles whether the slot that is about to boot must reach the fleet.
func (r *Record) NoteLinkBeforeReboot(link Link, s Settings) {
	switch a := r.Active(); {
	case a == nil:
	case a.Booted:
		a.Link.Passed = a.Link.Passed || a.Link.Required && link.Reached
	default:
		a.Link.Required = r.requiresLink(link.Up(), s)
	}
}

// requiresLink reports whether an attempt that has not booted will need the fleet.
// A bundle that has missed it before must not slip in during an outage.
func (r *Record) requiresLink(up bool, s Settings) bool {
	bundle := r.last().Bundle
	missedBefore := slices.ContainsFunc(r.Attempts, func(a Attempt) bool { return a.Bundle == bundle && a.Link.Failure != "" })
	return s.LinkDeadline > 0 && (up || missedBefore)
}

// ObserveLink brings the attempts up to date with the link, after Observe.
func (r *Record) ObserveLink(f Facts, s Settings) []reason.Entry {
	r.noteLedgerBehind(f.Link)
	r.observeFirstLink(f.Link, s)
	entries := r.ObservePendingHold(f.Link, f.Now)
	switch a := r.Active(); {
	case a == nil:
	case a.Booted:
		a.Link.Passed = a.Link.Passed || a.Link.Required && f.Link.Reached && r.runsTarget(a, f.Now)
	case f.Link.Up():
		// A power cut or the device's owner may start the slot, with no check-in before.
		a.Link.Required = r.requiresLink(true, s)
	case f.Slots != nil && f.Link.failedAfter(f.Link.FailingSince, s.LinkDeadline):
		// A shorter failure may be a shutdown that takes the network down first.
		a.Link.Required = r.requiresLink(false, s)
	}
	if a := r.undecidedLink(); a != nil {
		entries = append(entries, r.judgeLink(a, f, s)...)
	}
	return entries
}

// undecidedLink returns the attempt that waits for the old slot's try, or nil. A newer one may have begun since.
func (r *Record) undecidedLink() *Attempt {
	if i := slices.IndexFunc(r.Attempts, func(a Attempt) bool { return a.Why.Code == reason.LinkUndecided }); i >= 0 {
		return &r.Attempts[i]
	}
	return nil
}

func (r *Record) runsTarget(a *Attempt, now clock.Instant) bool {
	return r.Observed.Boot.Since.Boot == now.Boot && r.Observed.Boot.Slot == a.Target
}

// onLinkTrial returns the attempt whose slot runs and is subject to the rule, or nil.
// With nothing to fall back to, the running slot is the best that there is.
func (r *Record) onLinkTrial() *Attempt {
	a, boot := r.Active(), r.Observed.Boot
	if a == nil || !a.Link.Required || !a.Booted || a.Target != boot.Slot {
		return nil
	}
	if boot.Health == protocol.HealthFallingBack || r.confirmedSlot(boot.Slot) != nil || r.lastConfirmedSlot() == "" {
		return nil
	}
	return a
}

// DeferConfirmation is asked when the running slot has passed its check. If the slot has
// yet to reach the fleet, it notes the pass and says so; otherwise it returns nil.
func (r *Record) DeferConfirmation(s Settings) *reason.Reason {
	a, boot := r.onLinkTrial(), &r.Observed.Boot
	switch {
	case r.deferFirstConfirmation(s):
	case a == nil || a.Link.Passed || s.LinkDeadline == 0:
		return nil
	default:
		a.Link.HealthyIn, boot.BootStagePassed = boot.Since.Boot, true
	}
	return reason.AwaitingLink.Because("slot %s passed its check, and is confirmed once the agent has reached the fleet", boot.Slot)
}

// lacksOnlyLink reports whether the running slot's confirmation was deferred in this boot.
func (r *Record) lacksOnlyLink() bool {
	a, boot := r.Active(), r.Observed.Boot
	isDeferred := boot.FirstLink.Healthy || a != nil && a.Link.HealthyIn == boot.Since.Boot
	return isDeferred && boot.Health == protocol.HealthChecking
}

// nextForLink has a slot try the fleet, for as long as something depends on the answer.
func (r *Record) nextForLink(f Facts, s Settings) Step {
	boot := r.Observed.Boot
	if a := r.undecidedLink(); a != nil {
		step := f.Link.retry(a.Since, s.LinkDeadline/graceDivisor, f.Now, s)
		step.Hold = &a.Why
		return step
	}
	a := r.onLinkTrial()
	needsLink := a != nil && !a.Link.Passed && s.LinkDeadline > 0
	cannotBeMarked := f.MarksFailingFor >= markTimeout && f.Now.AtLeastSince(boot.Since) >= s.HealthDeadline
	switch {
	case r.awaitsFirstLink(s):
		return r.nextForFirstLink(f, s)
	case !needsLink && !r.lacksOnlyLink():
		return Step{}
	case !needsLink && cannotBeMarked:
		return Step{Do: FailHealthCheck}
	case !needsLink:
		return Step{Do: FinishConfirmation}
	case f.Link.failedAfter(boot.Since, s.LinkDeadline):
		return Step{Do: FailLinkCheck}
	}
	return r.retryLink(f, s)
}

// retryLink has the running slot try the fleet until link_deadline.
func (r *Record) retryLink(f Facts, s Settings) Step {
	boot := r.Observed.Boot
	step := f.Link.retry(boot.Since, s.LinkDeadline, f.Now, s)
	if failure := f.Link.Failure; failure != nil {
		step.Hold = reason.AwaitingLink.Because("slot %s is left unless it reaches the fleet within %v (link_deadline): %s", boot.Slot, s.LinkDeadline, failure.Text).Then("%s", failure.Next)
	}
	return step
}

// FailLinkCheck records that the running slot missed link_deadline, after Next has returned that task.
func (r *Record) FailLinkCheck(f Facts, s Settings) reason.Entry {
	a, boot := r.Active(), &r.Observed.Boot
	boot.Health, boot.FallBackTo, r.Hold = protocol.HealthFallingBack, r.lastConfirmedSlot(), nil
	missed := reason.LinkFailed.Because("slot %s did not reach the fleet within %v (%s)", boot.Slot, s.LinkDeadline, reason.Clip(f.Link.Failure.Text, reason.MaxTextBytes/2))
	if a == nil {
		return r.failFirstLink(missed)
	}
	a.Why, a.Link.Failure = *missed, missed.Text
	return a.entry(reason.Noted, reason.LinkFailed.Because("%s; falling back to slot %s", missed.Text, boot.FallBackTo).Then(""))
}

// suspectLink returns why the attempt was rolled back, if the link is all that its slot lacked, or else nil.
func (a *Attempt) suspectLink(booted slot.Name) *reason.Reason {
	if a.Why.Code == reason.HealthFailed {
		return nil
	}
	if a.Link.Failure == "" && a.Link.HealthyIn != "" && !a.Link.Passed {
		a.Link.Failure = "slot " + string(a.Target) + " had not reached the fleet when the device restarted"
		a.Link.CutShort = true
	}
	if a.Link.Failure == "" {
		return nil
	}
	return reason.LinkUndecided.Because("%s; slot %s now tries", a.Link.Failure, booted)
}

// judgeLink decides whose fault it was that a slot did not reach the fleet, once the old slot has tried.
func (r *Record) judgeLink(a *Attempt, f Facts, s Settings) []reason.Entry {
	var excuse string
	switch {
	case a.Link.Passed:
		excuse = "it did before it was left"
	case a.Link.CutShort:
		excuse = "link_deadline had not passed"
	case a.Since.Boot != f.Now.Boot, f.Link.failedAfter(a.Since, s.LinkDeadline/graceDivisor):
		excuse = "nor did the old slot"
	case !f.Link.Reached:
		return nil
	}
	why := reason.LinkFailed.Because("%s; the old slot did, so the release is at fault", a.Link.Failure)
	switch {
	case excuse == "":
	case r.timesGivenBack(a.IntentID) >= maxGivenBack:
		why = reason.LinkFailed.Because("%s; %s, but %d attempts were given back already", a.Link.Failure, excuse, maxGivenBack).
			Then("check the device's link, then retry")
	default:
		why = reason.AttemptGivenBack.Because("%s; %s, so the attempt is given back", a.Link.Failure, excuse)
		if r.countsForDesired(a) {
			r.Desired.AttemptsUsed = max(r.Desired.AttemptsUsed-1, 0)
		}
	}
	r.Hold = nil
	return []reason.Entry{a.setState(a.State, why, f.Now)}
}

func (r *Record) timesGivenBack(intent IntentID) (times int) {
	for i := range r.Attempts {
		if a := &r.Attempts[i]; a.givenBack() && a.State == protocol.RolledBack && a.IntentID == intent {
			times++
		}
	}
	return times
}

func (a *Attempt) givenBack() bool { return a.Why.Code == reason.AttemptGivenBack }

// awaitLinkForRetry holds an attempt that was given back until the outage is over, or returns nil.
func (r *Record) awaitLinkForRetry(f Facts, s Settings) *reason.Reason {
	latest := r.Latest()
	missedFleet := latest != nil && latest.givenBack() && latest.Link.Failure != ""
	if !missedFleet || f.Link.Up() || s.LinkDeadline == 0 {
		return nil
	}
	return reason.AwaitingLink.Because("generation %d is tried again once the fleet answers; its last attempt was given back", r.Mark())
}
