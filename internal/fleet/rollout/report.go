package rollout

import (
	"cmp"
	"math"
	"time"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// LastSeenLag is how far a device's SeenAt may lag, since idle check-ins are saved in batches.
const LastSeenLag = 30 * time.Second

// The limits of a report's lists, beside those in package protocol. No agent comes near them.
const (
	MaxReportedAttempts = 4 * protocol.MaxAttemptsKept
	MaxSlots            = 256
	MaxFields           = 256
)

// LastReport is what a device last said, and what the fleet made of that.
type LastReport struct {
	// SeenAt is stored apart, since idle check-ins move it in bulk.
	SeenAt time.Time `json:"-"`
	// DueAt is when it counts as silent unless it is heard, or zero. It is stored apart too.
	DueAt      time.Time `json:"-"`
	ReportedAt time.Time `json:"reported_at,omitzero"`
	// Report is the last one taken, without its proof and its log's entries.
	Report *protocol.Report `json:"report,omitempty"`
	// ReportID is the device's name for that report. It is empty if another is wanted.
	ReportID string `json:"state,omitempty"`
	// Clipped names its fields that had a text which was too long to keep.
	Clipped string `json:"clipped,omitempty"`
	// Carried is set if that report came as a file.
	Carried *Carried `json:"carried,omitzero"`
	// RewoundAt is when its records were last seen to have gone back in time.
	RewoundAt time.Time `json:"rewound_at,omitzero"`
	// PreviousVersion is the version that the device reported before its present one.
	PreviousVersion string `json:"ran_before,omitempty"`
	// ForgottenVersions are those that it has shown and shows no more, with none that is newer.
	ForgottenVersions []string `json:"forgotten_versions,omitempty"`
	// FormerLedger is the id that its ledger had before the present one.
	FormerLedger string `json:"former_ledger,omitempty"`
	// Cursor is how far the log of the report has been saved.
	Cursor    uint64 `json:"cursor,omitzero"`
	Challenge string `json:"challenge,omitempty"`
	// Rebooting is the attempt for which the device last announced a reboot.
	Rebooting statement.AttemptID `json:"rebooting,omitempty"`
	Silent    bool                `json:"silent,omitzero"`
	Foreign   bool                `json:"foreign,omitzero"`
	Behind    *Behind             `json:"behind,omitempty"`
	// LostAfterAssumption is the number of the fleet's last assumption when the ledger was last seen to have forgotten something.
	LostAfterAssumption int `json:"lost_after_assumption,omitzero"`
}

// Behind is how a device's records went back in time.
type Behind struct {
	Text string `json:"text"`
	// Ledger means that effects may run again, which no policy waves through.
	Ledger bool `json:"ledger,omitzero"`
}

// Status is the device's last word on itself, or zero.
func (r *LastReport) Status() protocol.Status {
	if r.Report == nil {
		return protocol.Status{}
	}
	return r.Report.Status
}

func (r *LastReport) desired() (desired protocol.Desired) {
	if r.Report != nil && r.Report.Status.Desired != nil {
		desired = *r.Report.Status.Desired
	}
	return desired
}

func (r *LastReport) attempts() []protocol.Attempt {
	if r.Report == nil {
		return nil
	}
	return r.Report.Status.Attempts
}

func (r *LastReport) version() string {
	if r.Report == nil {
		return ""
	}
	return r.Report.Status.Observed.Version
}

// observed reports whether the device has said what it runs, or has a hawkBit client that will not.
func (d *Device) observed() bool {
	if h := &d.Hawkbit; h.Speaks {
		return h.Told || h.Asked || len(h.Attributes) > 0
	}
	return d.Report != nil && hasObserved(d.Report.Status)
}

// isHealthy takes a hawkBit client's polls for a check that has passed, since it has no other.
func (d *Device) isHealthy() bool {
	return d.Hawkbit.Speaks || d.Status().Observed.Health == protocol.HealthPassed
}

// hasBooted reports whether the attempt's slot is the one that runs.
func hasBooted(attempt protocol.Attempt, observed protocol.Observed) bool {
	return attempt.Slot != "" && attempt.Slot == observed.Booted
}

func (r *LastReport) interval() time.Duration { return time.Duration(r.Report.Interval) * time.Second }

// LastAttempt returns the device's newest attempt, or nil.
func (r *LastReport) LastAttempt() *protocol.Attempt {
	if attempts := r.attempts(); len(attempts) > 0 {
		return &attempts[len(attempts)-1]
	}
	return nil
}

// ActiveAttempt returns the attempt that has not ended, or nil.
func (r *LastReport) ActiveAttempt() *protocol.Attempt {
	if last := r.LastAttempt(); last != nil && !last.State.Ended() {
		return last
	}
	return nil
}

// CheckReport refuses a report that is not the device's own or cannot be true. A text that is only too long passes.
func CheckReport(id statement.DeviceID, report *protocol.Report) error {
	status, refuse := report.Status, reason.BadRequest.Because
	if status.Device != id {
		return reason.Forbidden.Because("the credential is of device %q, and the report of %q", id, status.Device).
			Then("give each device its own credential file")
	}
	if report.Agent == HawkbitAgent {
		return refuse("the agent's version cannot be %q", HawkbitAgent)
	}
	if err := checkCounts(report); err != nil {
		return err
	}
	const maxSequence = 1 << 53
	names := []string{status.Authority, string(status.Epoch), string(nonceOf(status)), string(status.Ledger.Nonce),
		status.Ledger.ID, status.Campaign.ID, report.Log.ID}
	if status.Desired != nil {
		names = append(names, string(status.Desired.StoppedDownload))
	}
	for _, effect := range status.Ledger.Attention {
		names = append(names, effect.Key)
	}
	if report.Ledger != nil {
		if err := checkLedgerDetail(*report.Ledger); err != nil {
			return err
		}
	}
	for _, attempt := range status.Attempts {
		names = append(names, string(attempt.ID))
	}
	switch {
	case report.Interval < 0 || float64(report.Interval) > protocol.MaxInterval.Seconds():
		return refuse("the report's interval must be from 0 to %.0f seconds", protocol.MaxInterval.Seconds())
	case !status.Data.IsValid():
		return refuse("the report's count of bytes is out of range")
	case report.Log.Head > maxSequence || markOf(status) > statement.MaxGeneration:
		return refuse("the report's log head or generation is out of range")
	case sizeOf(report).bytes[nameText] > MaxReportNamesBytes:
		return refuse("the report's ids, versions and other names are over the limit of %d KiB together", MaxReportNamesBytes>>10)
	}
	for _, name := range names {
		if name != "" && statement.DeviceID(name).Check() != nil {
			return refuse("the report has an id, epoch or nonce that is too long or not plain text: %q", reason.Clip(name, 60))
		}
	}
	return CheckLabels(report.Labels)
}

func checkCounts(report *protocol.Report) error {
	detail := cmp.Or(report.Ledger, new(protocol.LedgerDetail))
	for _, list := range []struct {
		of          string
		count, most int
	}{
		{"log entries", len(report.Log.Entries), protocol.MaxEntries},
		{"deliveries", len(report.Heard), protocol.MaxHeard},
		{"intent fields", len(report.Fields), MaxFields},
		{"attempts", len(report.Status.Attempts), MaxReportedAttempts},
		{"slots", len(report.Status.Observed.Slots), MaxSlots},
		{"effects", len(report.Status.Ledger.Attention), protocol.MaxAttention},
		{"finished effects", len(detail.Finished), protocol.MaxFinished},
		{"doubts", len(cmp.Or(detail.Past, new(protocol.Past)).Doubts), protocol.MaxAttention},
	} {
		if list.count > list.most {
			return reason.BadRequest.Because("the report has more than %d %s", list.most, list.of)
		}
	}
	return nil
}

func checkLedgerDetail(detail protocol.LedgerDetail) error {
	if past := detail.Past; past != nil && (past.Revision < 0 || past.Revision >= math.MaxInt32) {
		return reason.BadRequest.Because("the report has a revision of its assumptions that is out of range")
	}
	for _, effect := range detail.Finished {
		if statement.DeviceID(effect.Key).Check() != nil || statement.DeviceID(effect.Name).Check() != nil {
			return reason.BadRequest.Because("the report has a finished effect whose key or name is not plain text: %q", reason.Clip(effect.Name, 60))
		}
	}
	return nil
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
