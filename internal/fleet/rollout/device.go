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

	// Vetted is set once the device's own word on what it is has been compared with its campaign.
	Vetted bool `json:"vetted,omitzero"`

	// Assigned are the operators' labels.
	Assigned map[string]string `json:"assigned,omitempty"`

	// Report is the last one taken, without its proof and its log's entries.
	Report *protocol.Report `json:"report,omitempty"`
	// State is the device's name for that report. It is empty if another is wanted.
	State string `json:"state,omitempty"`
	// RanBefore is the version that the device reported before its present one.
	RanBefore string `json:"ran_before,omitempty"`
	// Cursor is how far the log of the report has been saved.
	Cursor    uint64 `json:"cursor,omitzero"`
	Challenge string `json:"challenge,omitempty"`
	// Rebooting is the attempt for which the device last announced a reboot.
	Rebooting statement.AttemptID `json:"rebooting,omitempty"`
	Silent    bool                `json:"silent,omitzero"`
	Foreign   bool                `json:"foreign,omitzero"`
	Behind    *Behind             `json:"behind,omitempty"`
	// Examined is the digest of the last proof, and Ahead what it showed.
	Examined digest.SHA256 `json:"examined,omitempty"`
	Ahead    *Evidence     `json:"ahead,omitempty"`
	// Outgrown is the last campaign of a snapshot that the device has proved to be past.
	Outgrown ID `json:"outgrown,omitzero"`
	// HeardIn is the start of the last freeze during which the device reported.
	HeardIn time.Time `json:"heard_in,omitzero"`

	Orders Orders `json:"orders,omitzero"`
}

// Behind is how a device's records went back in time.
type Behind struct {
	Text string `json:"text"`
	// Ledger means that effects may run again, which no policy waves through.
	Ledger bool `json:"ledger,omitzero"`
}

// Orders are what has been decided for one device, until it shows that it has heard.
type Orders struct {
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
	maps.Copy(labels, d.Assigned)
	return labels
}

// Relabel changes the operators' labels, and reports whether that changed any.
func (d *Device) Relabel(set map[string]string, remove []string) (changed bool, err error) {
	labels := map[string]string{}
	maps.Copy(labels, d.Assigned)
	for _, key := range remove {
		delete(labels, key)
	}
	maps.Copy(labels, set)
	if err := CheckLabels(labels); err != nil || maps.Equal(labels, d.Assigned) {
		return false, err
	}
	d.Assigned, d.Rematch = labels, true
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

// Last returns the device's newest attempt, or nil.
func (d *Device) Last() *protocol.Attempt {
	if attempts := d.Status().Attempts; len(attempts) > 0 {
		return &attempts[len(attempts)-1]
	}
	return nil
}

// Active returns the attempt that has not ended, or nil.
func (d *Device) Active() *protocol.Attempt {
	if last := d.Last(); last != nil && !last.State.Ended() {
		return last
	}
	return nil
}

// Condition sums the device up. The gravest condition wins.
func (d *Device) Condition() Condition {
	status, last := d.Status(), d.Last()
	asks := func(questions ...Question) bool {
		return slices.ContainsFunc(d.Questions(), func(item Item) bool { return slices.Contains(questions, item.Question) })
	}
	// A failure is history once the device has been given something newer.
	failed := last != nil && last.State.Ended() && !last.State.Succeeded() &&
		(status.Desired == nil && last.State != protocol.Withdrawn || status.Desired != nil && status.Desired.Digest == last.Digest && status.Desired.AttemptsLeft == 0)
	switch {
	case d.Revoked:
		return Revoked
	case d.Report == nil:
		return Unseen
	case d.Foreign:
		return Foreign
	case asks(AskOrdering, AskLedger, AskBehind):
		return Lost
	case asks(AskEffect, AskAttempt):
		return Unsettled
	case d.Silent:
		return Missing
	case failed || hopeless(status.HoldCode):
		return Failing
	case d.Active() != nil:
		return Updating
	case status.Observed.Drift:
		return Drifted
	case status.Hold != nil:
		return Held
	case status.Desired != nil && status.Desired.AttemptsLeft > 0:
		return Updating
	}
	return Steady
}

// hopeless reports whether only another campaign can lift the hold.
func hopeless(hold reason.Code) bool {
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
