package campaign

import (
	"fmt"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// StartReconciling enters reconciliation. Whatever else the record knows stays,
// so attempts are still reported and a known mark cannot be lowered.
func (r *Record) StartReconciling(nonce statement.Nonce, cause string) reason.Entry {
	r.Nonce, r.Hold = nonce, nil
	return r.reconcilingReason("%s", cause).Entry(reason.Deferred)
}

func (r *Record) reconcilingReason(format string, args ...any) *reason.Reason {
	return reason.Reconciling.Because("%s: this device is reconciling and installs nothing until it is told its mark", fmt.Sprintf(format, args...)).
		Then("submit a reconcile statement for nonce %s, or run: pawl recover campaign --mark GENERATION", r.Nonce)
}

// Reconcile resumes the ordering on the authority's answer to this device's nonce.
func (r *Record) Reconcile(answer statement.Reconcile, signed *statement.Signed) []reason.Entry {
	id := IntentID{Domain: answer.Domain, Generation: answer.Generation, Digest: signed.Digest()}
	switch {
	case r.Reconciling() && answer.Nonce == r.Nonce:
		return r.resume(id, signed.Compact)
	case r.IsDesired(id):
		return []reason.Entry{id.entry(reason.Duplicate, reason.AlreadyAccepted.Because("this reconcile is already applied"))}
	}
	return []reason.Entry{id.entry(reason.Rejected, reason.WrongNonce.Because("the reconcile answers nonce %s, which this device is not asking", answer.Nonce))}
}

// Recover resumes the ordering at a mark that an operator at the device names.
func (r *Record) Recover(mark statement.Generation) ([]reason.Entry, error) {
	if !r.Reconciling() {
		return nil, reason.StateExists.Because("the campaign record is valid, with mark %d; only a lost one can be recovered", r.Mark())
	}
	return r.resume(IntentID{Domain: r.Domain, Generation: mark}, ""), nil
}

func (r *Record) resume(id IntentID, signed string) []reason.Entry {
	if id.Generation > r.Mark() {
		// It may have installed for intents that it does not remember.
		r.PastLost, r.Observed.ForeignSlots = true, nil
	}
	if r.Mark() > id.Generation {
		id, signed = r.Desired.IntentID, r.Desired.Signed
	}
	entries := r.raiseMark(&Desired{IntentID: id, Signed: signed, Reconciled: true, Action: statement.None})
	r.Nonce = ""
	return entries
}
