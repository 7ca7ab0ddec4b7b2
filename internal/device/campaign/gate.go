package campaign

import (
	"cmp"
	"fmt"
	"time"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// This file gives the product its say. Each step that it would notice has a gate, at which a command
// of its own is asked. That can only delay the step, and for no longer than the settings allow.

// Gate is a step at which the product is asked.
type Gate int

// The gates.
const (
	DownloadGate Gate = iota
	InstallGate
	RebootGate
	FallBackGate
	// Gates is their number.
	Gates
)

// lastAskTimeout is what a command gets for an answer that can no longer hold anything for long.
const lastAskTimeout = 5 * time.Second

var gates = [Gates]struct {
	name, setting string
	refusal       reason.Code
}{
	DownloadGate: {"download", "download_ready_command", reason.DownloadDeferred},
	InstallGate:  {"install", "ready_command", reason.NotReady},
	RebootGate:   {"reboot", "reboot_ready_command", reason.RebootDeferred},
	FallBackGate: {"fall-back", "reboot_ready_command", reason.RebootDeferred},
}

func (g Gate) String() string { return gates[g].name }

// GateRule is what the owner has set for one gate.
type GateRule struct {
	HasCommand bool
	// MaxDeferral is zero if the command may say no for ever.
	MaxDeferral time.Duration
}

// Answer is the last run of a gate's command.
type Answer struct {
	CommandResult
	// Stale is set once the agent has waited, or done other work that a yes must not outlast.
	Stale bool
}

func (a Answer) isYes(intent IntentID, now clock.Instant) bool {
	return a.ranFor(intent, now) && a.Failure == nil
}

// Question is what a gate's command is told.
type Question struct {
	Gate   Gate
	Intent IntentID
	At     clock.Instant
	// Version is empty if it is not known yet. A fall-back has that of the slot to which it leads, and no size.
	Version string
	Size    int64
	// Held is the time since the command first said no, and Limit the most that it may be, or zero.
	Held, Limit time.Duration
}

// IsLast reports whether a no would come too late to hold.
func (q Question) IsLast() bool { return q.Limit > 0 && q.Held >= q.Limit }

// Timeout keeps a command that hangs from outlasting the limit. It is zero if there is none.
func (q Question) Timeout() time.Duration {
	if q.Limit == 0 {
		return 0
	}
	return max(q.Limit-q.Held, lastAskTimeout)
}

// Refusal returns the code of a no, and how its sentence begins.
func (q Question) Refusal() (code reason.Code, subject string) {
	gate := gates[q.Gate]
	switch {
	case q.Limit > 0:
		return gate.refusal, fmt.Sprintf("the %s waits up to %v for %s", gate.name, q.Limit, gate.setting)
	case q.Gate == InstallGate:
		return gate.refusal, gate.setting
	}
	return gate.refusal, fmt.Sprintf("the %s waits for %s", gate.name, gate.setting)
}

// question returns what the gate's command would be told now, or nil if it has no say.
func (r *Record) question(gate Gate, intent IntentID, now clock.Instant, s Settings) *Question {
	deferral, rule := r.deferral(gate), s.Gates[gate]
	if !rule.HasCommand || deferral == nil || deferral.Expired {
		return nil
	}
	q := &Question{Gate: gate, Intent: intent, At: now, Held: deferral.held(now), Limit: rule.MaxDeferral}
	if gate == FallBackGate {
		q.Version = r.Observed.Slots.Find(r.fallBackSlot()).Version
		return q
	}
	if active := r.Active(); active != nil && active.Manifest != nil {
		q.Version = active.Manifest.Version
	}
	if d := r.Desired; r.IsDesired(intent) {
		if q.Size = d.Artifact.Size; d.Notes != nil {
			q.Version = cmp.Or(q.Version, d.Notes.Version)
		}
		q.Version = cmp.Or(q.Version, d.Policy.SlotVersion)
	}
	return q
}

// FallBackQuestion is question for a fall-back whose deferral cannot be saved.
func (r *Record) FallBackQuestion(held time.Duration, now clock.Instant, s Settings) *Question {
	q := r.question(FallBackGate, IntentID{}, now, s)
	if q != nil {
		q.Held = held
	}
	return q
}

// awaitProduct returns the step that asks at a gate, or waits to ask again, unless the product has just said yes.
func (r *Record) awaitProduct(gate Gate, intent IntentID, f Facts, s Settings) (step Step, waits bool) {
	q, answer := r.question(gate, intent, f.Now, s), f.Answers[gate]
	if q == nil {
		return Step{}, false
	}
	if manifest := f.Bundle.Manifest; manifest != nil && f.Bundle.Intent == intent {
		q.Version = cmp.Or(manifest.Version, q.Version)
	}
	ask := Step{Do: AskProduct, Intent: intent, Question: q}
	switch {
	case answer.isYes(intent, f.Now):
		return ask, answer.Stale
	case q.IsLast():
		return ask, true
	}
	if step = answer.repeatAfter(AskProduct, intent, f.Now, s.ReadyInterval); step.Do != "" {
		return ask, true
	}
	if q.Limit > 0 {
		step.Wait = min(step.Wait, q.Limit-q.Held)
	}
	return step, true
}

// NoteRefusal records that the product has said no. The deferral starts with its first, and ends with one that is too late.
func (r *Record) NoteRefusal(q Question) []reason.Entry {
	deferral := r.deferral(q.Gate)
	if deferral == nil || !r.stillAsks(q) {
		return nil
	}
	if deferral.start(q.At); !q.IsLast() {
		return nil
	}
	if deferral.Expired = true; r.Hold != nil && r.Hold.Code == gates[q.Gate].refusal {
		r.Hold = nil
	}
	return []reason.Entry{q.Intent.entry(reason.Noted, reason.DeferralExpired.Because(
		"the %s goes ahead: %s has held it for %v, which is the longest that it may", q.Gate, gates[q.Gate].setting, q.Limit))}
}

// stillAsks is false if the work that a question was about has been replaced while the command ran.
func (r *Record) stillAsks(q Question) bool {
	switch q.Gate {
	case FallBackGate:
		return true
	case RebootGate:
		return r.Active().IntentID == q.Intent
	default:
		return r.IsDesired(q.Intent) && r.Desired.Action == statement.Install
	}
}
