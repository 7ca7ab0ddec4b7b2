package rollout

import (
	"maps"
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Device is what the fleet keeps of one device.
type Device struct {
	ID statement.DeviceID `json:"id"`
	// Campaign is the highest one released to the device. No campaign up to Floor
	// is released to it any more. Waves move both in bulk, so they are kept apart.
	Campaign ID        `json:"-"`
	Floor    ID        `json:"-"`
	SeenAt   time.Time `json:"-"`
	// Rematch asks that the device be compared with the campaigns' selectors again.
	Rematch bool `json:"-"`

	// Credential is the hash of the device's secret, and empty before it enrols.
	Credential digest.SHA256 `json:"credential,omitempty"`
	EnrolledAt time.Time     `json:"enrolled_at,omitzero"`
	Revoked    bool          `json:"revoked,omitzero"`
	// Claims are other credentials that ask to stand for the device.
	Claims []Claim `json:"claims,omitempty"`
	// Rebuilt marks a device from the list of a rebuild: its credential was lost with the database.
	Rebuilt bool `json:"rebuilt,omitzero"`
	// FreshOrdering and FreshLedger allow one answer each without an operator,
	// because a new device has no past that it could have lost.
	FreshOrdering bool `json:"fresh_ordering,omitzero"`
	FreshLedger   bool `json:"fresh_ledger,omitzero"`

	// Matched is set once the device's own word on what it is has been compared with its campaign.
	Matched bool `json:"vetted,omitzero"`

	// AssignedLabels are the operators' labels.
	AssignedLabels map[string]string `json:"assigned,omitempty"`

	// Report is the last one taken, without its proof and its log's entries.
	Report *protocol.Report `json:"report,omitempty"`
	// ReportID is the device's name for that report. It is empty if another is wanted.
	ReportID string `json:"state,omitempty"`
	// PreviousVersion is the version that the device reported before its present one.
	PreviousVersion string `json:"ran_before,omitempty"`
	// Cursor is how far the log of the report has been saved.
	Cursor    uint64 `json:"cursor,omitzero"`
	Challenge string `json:"challenge,omitempty"`
	// Rebooting is the attempt for which the device last announced a reboot.
	Rebooting statement.AttemptID `json:"rebooting,omitempty"`
	Silent    bool                `json:"silent,omitzero"`
	Foreign   bool                `json:"foreign,omitzero"`
	Behind    *Behind             `json:"behind,omitempty"`
	// ProofDigest is the digest of the last proof, and Ahead what it showed.
	ProofDigest digest.SHA256 `json:"examined,omitempty"`
	Ahead       *Evidence     `json:"ahead,omitempty"`
	// RestoreFloor is the last campaign of a snapshot that the device has proved to be past.
	RestoreFloor ID `json:"outgrown,omitzero"`
	// LastFreezeHeard is the start of the last freeze during which the device reported.
	LastFreezeHeard time.Time `json:"heard_in,omitzero"`

	Commands PendingCommands `json:"orders,omitzero"`
}

// Behind is how a device's records went back in time.
type Behind struct {
	Text string `json:"text"`
	// Ledger means that effects may run again, which no policy waves through.
	Ledger bool `json:"ledger,omitzero"`
}

// PendingCommands are what has been decided for one device, until it shows that it has heard.
type PendingCommands struct {
	Approvals []ID `json:"approvals,omitempty"`
	// Retry allows a campaign one more attempt after RetryAfter. Only in RetryIn, the epoch
	// of the order, does it pass a pause: a restored database may have forgotten a cancel.
	Retry       ID                     `json:"retry,omitzero"`
	RetryAfter  statement.AttemptID    `json:"retry_after,omitempty"`
	RetryIn     statement.Epoch        `json:"retry_in,omitempty"`
	Reconcile   *statement.Reconcile   `json:"reconcile,omitempty"`
	Ledger      *statement.Ledger      `json:"ledger,omitempty"`
	Resolutions []statement.Resolution `json:"resolutions,omitempty"`
	// ReconciledBy gave Reconcile and Ledger.
	ReconciledBy string `json:"reconciled_by,omitempty"`
}

// NewDevice is a device of which nothing is known but that it is new.
func NewDevice(id statement.DeviceID) *Device {
	return &Device{ID: id, FreshOrdering: true, FreshLedger: true, Rematch: true}
}

// Status is the device's last word on itself, or zero.
func (d *Device) Status() protocol.Status {
	if d.Report == nil {
		return protocol.Status{}
	}
	return d.Report.Status
}

// Labels are the device's own, overridden by the operators'.
func (d *Device) Labels() map[string]string {
	labels := map[string]string{}
	if d.Report != nil {
		maps.Copy(labels, d.Report.Labels)
	}
	maps.Copy(labels, d.AssignedLabels)
	return labels
}

// Relabel changes the operators' labels, and reports whether that changed any.
func (d *Device) Relabel(set map[string]string, remove []string) (changed bool, err error) {
	labels := map[string]string{}
	maps.Copy(labels, d.AssignedLabels)
	for _, key := range remove {
		delete(labels, key)
	}
	maps.Copy(labels, set)
	if err := CheckLabels(labels); err != nil || maps.Equal(labels, d.AssignedLabels) {
		return false, err
	}
	d.AssignedLabels, d.Rematch = labels, true
	return true, nil
}

// CheckLabels says what is wrong with a set of labels, if anything.
func CheckLabels(labels map[string]string) error {
	if len(labels) > protocol.MaxLabels {
		return reason.BadRequest.Because("%d labels are more than the limit of %d", len(labels), protocol.MaxLabels)
	}
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if err := protocol.CheckLabel(key, labels[key]); err != nil {
			return err
		}
	}
	return nil
}

// LastAttempt returns the device's newest attempt, or nil.
func (d *Device) LastAttempt() *protocol.Attempt {
	if attempts := d.Status().Attempts; len(attempts) > 0 {
		return &attempts[len(attempts)-1]
	}
	return nil
}

// ActiveAttempt returns the attempt that has not ended, or nil.
func (d *Device) ActiveAttempt() *protocol.Attempt {
	if last := d.LastAttempt(); last != nil && !last.State.Ended() {
		return last
	}
	return nil
}

// Condition sums the device up. The gravest condition wins.
func (d *Device) Condition() Condition {
	status, last := d.Status(), d.LastAttempt()
	asks := func(questions ...Question) bool {
		return slices.ContainsFunc(d.Questions(), func(item QueueItem) bool { return slices.Contains(questions, item.Question) })
	}
	// A failure is history once the device has been given something newer.
	failed := last != nil && last.State.Ended() && !last.State.Succeeded() &&
		(status.Desired == nil && last.State != protocol.Withdrawn || status.Desired != nil && status.Desired.Digest == last.Digest && status.Desired.AttemptsLeft == 0)
	switch {
	case d.Revoked:
		return ConditionRevoked
	case d.Report == nil:
		return ConditionUnseen
	case d.Foreign:
		return ConditionForeign
	case asks(QuestionLostOrdering, QuestionLostLedger, QuestionBehind):
		return ConditionLostState
	case asks(QuestionEffect, QuestionAttempt):
		return ConditionUnsettled
	case d.Silent:
		return ConditionSilent
	case failed || isPermanentHold(status.HoldCode):
		return ConditionFailed
	case d.ActiveAttempt() != nil:
		return ConditionUpdating
	case status.Observed.Drift:
		return ConditionDrifted
	case status.Hold != nil:
		return ConditionHeld
	case status.Desired != nil && status.Desired.AttemptsLeft > 0:
		return ConditionUpdating
	}
	return ConditionSteady
}

// isPermanentHold reports whether only another campaign can lift the hold.
func isPermanentHold(hold reason.Code) bool {
	return hold == reason.WindowExpired || hold == reason.BundleUnsupported || hold == reason.GenerationConflict
}

func domainOf(status protocol.Status) statement.Domain {
	return statement.Domain{Authority: status.Authority, Epoch: status.Epoch}
}

func markOf(status protocol.Status) statement.Generation {
	if status.Desired == nil {
		return 0
	}
	return status.Desired.Generation
}

func nonceOf(status protocol.Status) statement.Nonce {
	if status.Nonce == nil {
		return ""
	}
	return *status.Nonce
}
