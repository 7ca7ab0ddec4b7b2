package campaign

import (
	"fmt"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Delivery is what came with an intent, unsigned.
type Delivery struct {
	// Location is a path or URL of the bundle.
	Location string `json:"location,omitempty"`
	// HeardIn is the boot in which the intent last arrived from outside the
	// device. It is kept only where the device demands that.
	HeardIn clock.BootID `json:"heard_in,omitempty"`
	// Notes are those of the bundle's release.
	Notes *protocol.Notes `json:"notes,omitzero"`
}

// Accept applies the acceptance table to a verified intent. The last entry is
// the answer to its sender.
func (r *Record) Accept(intent statement.Intent, signed *statement.Signed, delivery Delivery) []reason.Entry {
	id := IntentID{Domain: intent.Domain, Generation: intent.Generation, Digest: signed.Digest()}
	delivery.Notes = delivery.Notes.For(intent.Artifact.SHA256)
	var (
		decision reason.Decision
		why      *reason.Reason
	)
	switch current := r.Desired; {
	case r.Reconciling():
		decision, why = reason.Deferred, r.reconcilingReason("generation %d cannot be placed", intent.Generation)
	case intent.Generation > r.Mark():
		if delivery.Location == "" && current != nil && current.Artifact.SHA256 == intent.Artifact.SHA256 {
			delivery.Location = current.Location
		}
		return r.raiseMark(&Desired{IntentID: id, Signed: signed.Compact, Action: intent.Action, Terms: termsOf(intent), Delivery: delivery})
	case intent.Generation < r.Mark():
		decision, why = reason.Superseded, reason.BelowMark.Because(
			"generation %d is superseded: this device has accepted generation %d", intent.Generation, r.Mark())
	case current.Reconciled:
		decision, why = reason.Superseded, reason.BelowMark.Because(
			"generation %d is superseded: this device was reconciled at that generation", intent.Generation)
	case id == current.IntentID:
		r.redeliver(delivery)
		decision, why = reason.Duplicate, reason.AlreadyAccepted.Because("generation %d is already accepted; %s", intent.Generation, r.describeProgress())
	default:
		current.ConflictingDigest = id.Digest
		decision, why = reason.Conflict, current.conflictReason()
	}
	return []reason.Entry{id.entry(decision, why)}
}

// raiseMark makes next the desired intent.
func (r *Record) raiseMark(next *Desired) []reason.Entry {
	r.carryOver(next)
	entries := r.dropQueued(fmt.Sprintf("generation %d", next.Generation))
	r.Desired = next
	entries = append(entries, r.liftOutdatedHold()...)
	for i := range r.Observed.ConfirmedSlots {
		r.Observed.ConfirmedSlots[i].StageRequested = false // The operator had not seen this intent.
	}

	code, text := reason.InstallAccepted, fmt.Sprintf("generation %d is now desired: install bundle %s", next.Generation, next.Artifact.SHA256.Short())
	switch {
	case next.Reconciled:
		code, text = reason.Reconciled, fmt.Sprintf("the ordering resumes above generation %d of %s", next.Generation, next.Domain)
	case next.lacksBundle():
		text = fmt.Sprintf("generation %d is now desired: go back to the slot with version %q", next.Generation, next.Policy.SlotVersion)
	case next.Action == statement.None:
		code, text = reason.TombstoneAccepted, fmt.Sprintf("generation %d is now desired: install nothing", next.Generation)
	}
	// The sender must not take this for a cancel of what has already begun.
	active := r.Active()
	if active != nil {
		active.Superseded = true
		text += fmt.Sprintf("; attempt %s of generation %d is %s and is not cancelled by this", active.ID, active.Generation, active.State)
	}
	answer := next.entry(reason.Accepted, code.Because("%s", text))
	if active != nil {
		answer.Attempt = string(active.ID)
	}
	return append(entries, answer)
}

// dropQueued forgets the desired intent, and says so if it had work waiting.
func (r *Record) dropQueued(successor string) []reason.Entry {
	var entries []reason.Entry
	if r.MayDispatch() {
		entries = append(entries, r.Desired.entry(reason.Superseded, reason.QueueDropped.Because(
			"generation %d is superseded by %s: its download, timers and retries are dropped", r.Desired.Generation, successor)))
	}
	r.Desired, r.Hold = nil, nil
	return entries
}

// redeliver takes what a duplicate may change.
func (r *Record) redeliver(delivery Delivery) {
	if r.Desired.Action != statement.Install {
		return
	}
	if delivery.Location != "" {
		r.Desired.Location = delivery.Location
	}
	if delivery.Notes != nil {
		r.Desired.Notes = delivery.Notes
	}
	if delivery.HeardIn != "" && r.MayDispatch() {
		r.Desired.HeardIn = delivery.HeardIn
	}
}

// describeProgress words the state of the desired intent for the sender of a duplicate.
func (r *Record) describeProgress() string {
	if latest := r.Latest(); latest != nil {
		return fmt.Sprintf("its attempt %s is %s", latest.ID, latest.State)
	}
	if r.Desired.Action == statement.None {
		return "it installs nothing"
	}
	return "it has no attempt yet"
}

func (d *Desired) conflictReason() *reason.Reason {
	return reason.GenerationConflict.Because("conflict: the authority signed two intents as generation %d; this device keeps %s and dispatches neither it nor %s",
		d.Generation, d.Digest.Short(), d.ConflictingDigest.Short())
}
