package campaign

import (
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/platform/clock"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Attempt is one execution of an intent.
type Attempt struct {
	ID statement.AttemptID `json:"id"`
	IntentID
	State protocol.AttemptState `json:"state"`
	// Why explains the state, and Since is when it began.
	Why   reason.Reason `json:"why"`
	Since clock.Instant `json:"since"`
	// Started is the moment of the dispatch.
	Started clock.Instant `json:"started"`

	Bundle     digest.SHA256 `json:"bundle"`
	Transition string        `json:"transition,omitempty"`
	// Manifest is nil if RAUC could not read one before the install.
	Manifest *slot.Manifest `json:"manifest,omitzero"`
	// Streamed is whether RAUC was to fetch the bundle by itself, and NeverOpened whether it
	// could not. Such an attempt is given back.
	Streamed    bool `json:"streamed,omitzero"`
	NeverOpened bool `json:"never_opened,omitzero"`
	// Reused is the proof that Target had, if the attempt found the release there and wrote nothing.
	// Manifest then describes that slot and its children, and not the bundle.
	Reused *ConfirmedSlot `json:"reused,omitzero"`
	// Before is the slots at the dispatch. It is dropped when the attempt ends.
	Before *slot.Snapshot `json:"before,omitzero"`
	// Receipt is set by the post-install system handler, which RAUC runs only
	// after a finished install.
	Receipt bool `json:"receipt,omitzero"`

	// Target is the bootable slot that was written, or whose children were. It is
	// empty if the bundle has only slots that the bootloader does not switch.
	Target slot.Name `json:"target,omitempty"`
	// PrimaryIn is the boot in which Target became primary. From the next one
	// on, a boot of another slot is a fallback.
	PrimaryIn clock.BootID `json:"primary_in,omitempty"`
	// Deactivated is set for good once a hold of the fleet's takes Target out of the boot order.
	Deactivated bool `json:"deactivated,omitzero"`
	// ForeignInstallSeen is set if another install was seen at work before Target booted,
	// until RAUC shows what it did. Before 1.11, RAUC keeps no trace of one that breaks off.
	ForeignInstallSeen bool `json:"disturbed,omitzero"`
	// MayBeTorn is set if such an install has left Target, once activated, out of the boot order.
	MayBeTorn bool `json:"may_be_torn,omitzero"`
	// Booted is whether what was written has run.
	Booted bool `json:"booted,omitzero"`
	// ImageVersion is what the config's image_version said when it first ran.
	ImageVersion string `json:"image_version,omitempty"`
	// Superseded is set for good once a newer intent is accepted.
	Superseded bool `json:"superseded,omitzero"`
	// Barred is set for good once it is decided that Target must not boot with what this
	// attempt wrote. Returns counts the boots in which it did after all.
	Barred  bool `json:"barred,omitzero"`
	Returns int  `json:"returns,omitzero"`
	// NotInSlot is set once it is evident that Target holds nothing from this attempt:
	// RAUC failed before it touched the slot, or a foreign install has replaced it.
	NotInSlot bool `json:"not_in_slot,omitzero"`
	// StaleSlots is what RAUC goes on saying of the slots that the bundle's own handler wrote.
	StaleSlots []slot.Slot `json:"stale_slots,omitempty"`
	// RebootDeferral is dropped when the attempt ends.
	RebootDeferral Deferral `json:"reboot_deferral,omitzero"`
	// Link is whether Target must reach the fleet, and has.
	Link LinkCheck `json:"link,omitzero"`
	// OldFaults are digests of the faults in the settings of the system that dispatched it.
	OldFaults []digest.SHA256 `json:"old_faults,omitempty"`
	// Verdict is an operator's, if the attempt was once unknown.
	Verdict statement.Verdict `json:"verdict,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// setState moves the attempt to a state and returns the entry that says so.
func (a *Attempt) setState(state protocol.AttemptState, why *reason.Reason, now clock.Instant) reason.Entry {
	a.State, a.Why, a.Since = state, *why, now
	if state.Ended() {
		a.Before, a.RebootDeferral = nil, Deferral{}
	}
	if a.LeftArtifacts() {
		a.Why = *a.withArtifacts(why)
	}
	return a.entry(reason.Decision(state), &a.Why)
}

// brokeOff reports whether the attempt has ended before its bundle was in place.
func (a *Attempt) brokeOff() bool {
	return a.State == protocol.Failed || a.State == protocol.Interrupted
}

// isDoneWriting reports whether an install that RAUC is busy with must be another's. None outlives its boot.
func (a *Attempt) isDoneWriting(now clock.Instant) bool {
	return a.State == protocol.Written || (a.State == protocol.Dispatched && a.Started.Boot != now.Boot)
}

func (a *Attempt) entry(decision reason.Decision, why *reason.Reason) reason.Entry {
	entry := a.IntentID.entry(decision, why)
	entry.Attempt = string(a.ID)
	return entry
}

// DispatchedAttempt returns the attempt that a hook running now may belong to, or
// nil if none is under way. Hooks get no transaction id, so the manifest stands in
// for one. A manifest that is missing or differs does not prove a foreign install:
// matched is then false, which is enough doubt to fence the hook, and too much to
// lend it the attempt's transition.
func (r *Record) DispatchedAttempt(boot clock.BootID, manifest slot.Manifest) (attempt *Attempt, matched bool) {
	active := r.Active()
	if active == nil || active.State != protocol.Dispatched || active.Started.Boot != boot {
		return nil, false
	}
	return active, active.Manifest != nil && active.Manifest.Same(manifest)
}
