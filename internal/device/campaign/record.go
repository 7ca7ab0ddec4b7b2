// Package campaign orders campaigns on a device and judges their attempts.
//
// It does no I/O. Each decision is a method that changes a Record in memory
// and returns the reasons for the change. The caller holds the record's lock,
// saves the record, and only then acknowledges or acts.
//
// A record keeps three things apart. Desired is what the authority last asked
// for. The active attempt is what RAUC may be doing. Observed is what the slots
// hold. A result changes only the attempt that it belongs to.
package campaign

import (
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Record is a device's place in the order of campaigns.
type Record struct {
	// ID is new whenever the record is, so that a server can tell a lost record
	// from one that has not changed.
	ID     string           `json:"id"`
	Domain statement.Domain `json:"domain"`
	// Desired holds the mark. It is nil until the domain's first campaign.
	Desired *Desired `json:"desired,omitzero"`
	// Nonce is set while the ordering is lost and must be reconciled.
	Nonce statement.Nonce `json:"nonce,omitempty"`
	// LedgerNonce is set while the device has no ledger.
	LedgerNonce statement.Nonce `json:"ledger_nonce,omitempty"`
	// PastLost is set for good once the record may lack attempts that the device has made.
	PastLost bool `json:"past_lost,omitzero"`
	// LedgerBehind is the fleet's word that the ledger went back in time and has yet to be told.
	LedgerBehind bool `json:"ledger_behind,omitzero"`
	// FleetHold is set while the fleet holds the device.
	FleetHold *FleetHold `json:"fleet_hold,omitzero"`
	// Carried is set from a handover until the first intent of the new epoch.
	Carried *Carried `json:"carried,omitzero"`

	// Attempts are oldest first. Only the last can be active.
	Attempts []Attempt `json:"attempts,omitempty"`

	// OwedRedos are the keys of the effects that an operator wants done again.
	OwedRedos []string `json:"owed_redos,omitempty"`

	// Discard is a saved decision to make this slot unbootable and the running
	// one primary. It is cleared once RAUC has done both.
	Discard slot.Name `json:"discard,omitempty"`

	Observed Observed `json:"observed,omitzero"`
	// Inventory is the labels that inventory_command last gave, as KEY=VALUE lines.
	Inventory string `json:"inventory,omitempty"`
	// Hold is what the agent last found in the way of progress.
	Hold *reason.Reason `json:"hold,omitzero"`

	Unknown jsontext.Value `json:",embed"`
}

// IntentID names one intent. All delayed work carries one, and is checked
// against the saved record just before it takes effect.
type IntentID struct {
	statement.Domain
	Generation statement.Generation `json:"generation"`
	Digest     digest.SHA256        `json:"digest"`
}

// Desired is the highest accepted intent, and what has been granted to it.
type Desired struct {
	IntentID
	// Signed is the statement as it arrived: the proof, to a restored server,
	// that its authority once said this. An operator's own mark has none.
	Signed string `json:"signed,omitempty"`
	// Reconciled marks a tombstone that stands for every intent up to its generation.
	Reconciled bool `json:"reconciled,omitzero"`

	Action statement.Action `json:"action"`
	Terms  `json:"-"`

	Delivery
	// ConflictingDigest is the digest of another intent with this generation.
	ConflictingDigest digest.SHA256 `json:"rival,omitempty"`
	Approved          bool          `json:"approved,omitzero"`
	// AttemptsUsed counts the attempts that were charged to the budget.
	AttemptsUsed int `json:"spent,omitzero"`
	// RetryAfter is the attempt after which an operator allowed one more.
	RetryAfter statement.AttemptID `json:"retry_after,omitempty"`
	// Continues is an attempt from before a handover that counts as this intent's.
	Continues statement.AttemptID `json:"continues,omitempty"`
	// The product's deferrals of the next attempt.
	DownloadDeferral Deferral `json:"download_deferral,omitzero"`
	InstallDeferral  Deferral `json:"install_deferral,omitzero"`

	Data DataGrants `json:"data,omitzero"`
	// NotReused says why no slot is reused, though the intent allows it. DamagedSlot was found not whole.
	NotReused   string    `json:"not_reused,omitempty"`
	DamagedSlot slot.Name `json:"damaged_slot,omitempty"`

	Unknown jsontext.Value `json:",embed"`
}

// Terms are what an install asks for. They are read from the signed statement
// at every load and not stored beside it, so that an older Pawl cannot overlook
// a restriction that a newer one accepted.
type Terms struct {
	Artifact   statement.Artifact
	Transition string
	Policy     statement.Policy
	// Unreadable says why this build cannot read the terms, if it cannot.
	Unreadable error
}

func termsOf(intent statement.Intent) Terms {
	return Terms{Artifact: intent.Bundle(), Transition: intent.Transition, Policy: intent.Policy}
}

// ReadTerms reads the terms of an intent that was verified when it was accepted.
func ReadTerms(compact string) Terms {
	signed, err := statement.Parse([]byte(compact))
	if err != nil {
		return Terms{Unreadable: err}
	}
	decoded, err := signed.Decode()
	intent, ok := decoded.(statement.Intent)
	if !ok {
		return Terms{Unreadable: cmp.Or(err, errors.New("it is not an intent"))}
	}
	return termsOf(intent)
}

// Mark is the highest generation accepted in the current domain.
func (r *Record) Mark() statement.Generation {
	if r.Desired == nil || r.Desired.Domain != r.Domain {
		return 0
	}
	return r.Desired.Generation
}

// Reconciling reports whether the ordering is lost.
func (r *Record) Reconciling() bool { return r.Nonce != "" }

// IsDesired is the fence: it reports whether work for this intent may go on.
func (r *Record) IsDesired(intent IntentID) bool {
	return !r.Reconciling() && r.Desired != nil && r.Desired.IntentID == intent
}

// Active returns the attempt that has not ended, or nil.
func (r *Record) Active() *Attempt {
	if last := r.last(); last != nil && !last.State.Ended() {
		return last
	}
	return nil
}

// Attempt returns the attempt with this id, or nil.
func (r *Record) Attempt(id statement.AttemptID) *Attempt {
	if i := slices.IndexFunc(r.Attempts, func(attempt Attempt) bool { return attempt.ID == id }); i >= 0 {
		return &r.Attempts[i]
	}
	return nil
}

// Latest returns the last attempt of the desired intent, or nil.
func (r *Record) Latest() *Attempt {
	if last := r.last(); last != nil && r.countsForDesired(last) {
		return last
	}
	return nil
}

func (r *Record) countsForDesired(a *Attempt) bool {
	if r.Desired == nil {
		return false
	}
	return a.IntentID == r.Desired.IntentID || a.ID == r.Desired.Continues
}

func (r *Record) last() *Attempt {
	if len(r.Attempts) == 0 {
		return nil
	}
	return &r.Attempts[len(r.Attempts)-1]
}

// entry makes a log entry about the intent's campaign.
func (id IntentID) entry(decision reason.Decision, why *reason.Reason) reason.Entry {
	entry := why.Entry(decision)
	entry.Epoch, entry.Generation = string(id.Epoch), uint64(id.Generation)
	return entry
}
