package campaign

import (
	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// AdmitInstall is the last fence, inside RAUC and before it writes anything.
// It returns the refusal, if there is one. RAUC gives no transaction id before
// 1.11; an install during a dispatched attempt is then taken to be that attempt.
func (r *Record) AdmitInstall(transaction statement.AttemptID, boot clock.BootID, refuseForeign bool) (refusal reason.Entry, refused bool) {
	attempt := r.Attempt(transaction)
	if active := r.Active(); transaction == "" && active != nil && active.State == protocol.Dispatched && active.Started.Boot == boot {
		attempt = active
	}
	switch {
	case attempt == nil && refuseForeign:
		return reason.ForeignInstall.Because("an install that Pawl did not dispatch was refused").Entry(reason.Rejected), true
	case attempt == nil:
		return reason.Entry{}, false
	case attempt.State != protocol.Dispatched:
		return attempt.entry(reason.Superseded, reason.StaleIntent.Because("attempt %s reached RAUC when it was already %s, and was refused", attempt.ID, attempt.State)), true
	case attempt.Superseded:
		return attempt.entry(reason.Superseded, reason.StaleIntent.Because("generation %d was superseded before RAUC began to write, and was refused", attempt.Generation)), true
	}
	return reason.Entry{}, false
}

// RecordReceipt records that RAUC finished the install with this transaction id.
func (r *Record) RecordReceipt(transaction statement.AttemptID) {
	if active := r.Active(); active != nil && active.ID == transaction && active.State == protocol.Dispatched {
		active.Receipt = true
	}
}
