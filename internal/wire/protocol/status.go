package protocol

import (
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Status is what a device says of itself, to pawl status and to its fleet.
// It changes only when the device's records do, or when bytes leave the period of Data.
type Status struct {
	Device    statement.DeviceID `json:"device"`
	Authority string             `json:"authority"`
	Epoch     statement.Epoch    `json:"epoch"`

	// Reconciling is whether the ordering is lost. A reconcile statement for
	// Nonce restores it.
	Reconciling bool             `json:"reconciling"`
	Nonce       *statement.Nonce `json:"nonce"`

	// Hold is what stands in the way of progress, with its code and the next step.
	Hold     *string     `json:"hold"`
	HoldCode reason.Code `json:"hold_code,omitempty"`
	HoldNext string      `json:"hold_next,omitempty"`

	Desired *Desired `json:"desired"`
	// Attempts are oldest first.
	Attempts []Attempt `json:"attempts"`
	Observed Observed  `json:"observed"`
	Ledger   Ledger    `json:"ledger"`

	// Inventory is what inventory_command last gave. A report has it among its labels.
	Inventory map[string]string `json:"inventory,omitempty"`

	// OwedStage is set while the running slot's confirmed stage lacks evidence that its release is wanted.
	OwedStage *reason.Reason `json:"owed_stage,omitzero"`

	// Data is absent if the device has no limit on data and has fetched no bundle, or its agent is too old to count.
	Data *DataUse `json:"data,omitzero"`

	// Campaign tells this campaign record from a lost or an older one.
	Campaign Revision `json:"campaign_record"`
}

// LastAttempt is nil if there has been none.
func (s Status) LastAttempt() *Attempt {
	if len(s.Attempts) == 0 {
		return nil
	}
	return &s.Attempts[len(s.Attempts)-1]
}

// Revision identifies one commit of one record.
type Revision struct {
	ID       string `json:"id"`
	Sequence uint64 `json:"sequence"`
}

// Desired is the highest intent that the device has accepted.
type Desired struct {
	Generation statement.Generation `json:"generation"`
	Digest     digest.SHA256        `json:"digest"`
	Action     statement.Action     `json:"action"`
	Artifact   statement.Artifact   `json:"artifact,omitzero"`
	// Notes are those of the bundle's release, and come with its Version. A report has neither.
	Version string `json:"version,omitempty"`
	Notes   string `json:"notes,omitempty"`
	// Reconciled marks a tombstone set by a reconciliation, not by an intent.
	Reconciled bool `json:"reconciled,omitzero"`
	Approved   bool `json:"approved,omitzero"`
	// RetryAfter is the attempt named by the last retry grant.
	RetryAfter statement.AttemptID `json:"retry_after,omitempty"`
	// StoppedDownload is set while the device has stopped fetching the bundle. A retry names it in an attempt's place.
	StoppedDownload statement.AttemptID `json:"stopped_download,omitempty"`
	// BudgetWaived means that the bundle is fetched whatever the device's limits on data.
	BudgetWaived bool `json:"budget_waived,omitzero"`
	// ReuseSlot means that a slot which holds the release may take the place of an install. NotReused says why none does.
	ReuseSlot bool   `json:"reuse_slot,omitzero"`
	NotReused string `json:"not_reused,omitempty"`
	// AttemptsLeft is how many more the device may start without a grant.
	AttemptsLeft int `json:"attempts_left"`
}

// Attempt is one execution of an intent.
type Attempt struct {
	ID         statement.AttemptID  `json:"id"`
	Epoch      statement.Epoch      `json:"epoch"`
	Generation statement.Generation `json:"generation"`
	Digest     digest.SHA256        `json:"digest"`
	State      AttemptState         `json:"state"`
	reason.Reason
	Bundle  digest.SHA256 `json:"bundle"`
	Version string        `json:"version,omitempty"`
	Slot    slot.Name     `json:"slot,omitempty"`
	// Since is when the state began, by the device's clock, which may be wrong.
	Since time.Time `json:"since"`
	// LeftArtifacts is set if it ended without success, and its bundle's artifacts may be live all the same.
	LeftArtifacts bool `json:"left_artifacts,omitzero"`
	// ReusedSlot is set if its slot held the release already, so that nothing was written.
	ReusedSlot bool `json:"reused_slot,omitzero"`
}

// Observed is what the agent last saw of the slots.
type Observed struct {
	Compatible string `json:"compatible,omitempty"`
	// Booted is the slot that runs, and Version the version of what it holds.
	Booted  slot.Name   `json:"booted,omitempty"`
	Version string      `json:"version,omitempty"`
	Health  Health      `json:"health,omitempty"`
	Primary slot.Name   `json:"primary,omitempty"`
	Slots   []slot.Slot `json:"slots"`
	// Drift is whether the device no longer runs what its last success installed.
	Drift bool `json:"drift"`
}

// Ledger is the state of the effect ledger.
type Ledger struct {
	// Revision is zero if there is no valid ledger. A ledger statement for Nonce makes one.
	Revision
	Nonce statement.Nonce `json:"nonce,omitempty"`
	// Attention lists the effects that are unresolved or owed.
	Attention []Effect `json:"attention"`
}

// LogEntry is one entry of a device's log. Sequence rises by one with each
// entry; a repeat takes a new one and counts the earlier ones that it replaces.
type LogEntry struct {
	Sequence uint64 `json:"sequence"`
	// Time is by the device's clock, which may be wrong.
	Time time.Time `json:"time"`
	reason.Entry
	Repeats int `json:"repeats,omitzero"`
}
