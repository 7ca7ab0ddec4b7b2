package device

import (
	"cmp"
	"context"
	"net/url"
	"path/filepath"
	"unicode/utf8"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Submit decides on a statement that has just arrived from outside. location
// says where an intent's bundle is, and may be empty. The answer is durable; an
// error means that nothing is acknowledged.
func (d *Device) Submit(ctx context.Context, content []byte, location string) (reason.Entry, error) {
	return d.SubmitWithNotes(ctx, content, location, nil)
}

// SubmitFromInbox is SubmitWithNotes for a file that may have lain on the device for any time.
// It does not count as heard in this boot, and is offered again and again, so an answer that
// is no news is left for the caller to log.
func (d *Device) SubmitFromInbox(ctx context.Context, content []byte, location string, notes *protocol.Notes) (answer reason.Entry, logged bool, err error) {
	return d.submit(ctx, content, submission{Delivery: campaign.Delivery{Location: location, Notes: notes}, onlyNews: true})
}

// submission is how a statement came.
type submission struct {
	campaign.Delivery
	// heard is whether it counts as heard in this boot.
	heard bool
	// onlyNews logs nothing but an acceptance or a new conflict.
	onlyNews bool
}

func (d *Device) submit(ctx context.Context, content []byte, how submission) (answer reason.Entry, logged bool, err error) {
	signed, err := statement.Parse(content)
	if err != nil {
		return d.logRefusal(ctx, reject(err), how)
	}
	var compatible string
	if address, _ := signed.Address(); address.Scope.Compatible != "" { // Verify words the error.
		compatible = d.Compatible(ctx)
	}

	var slots []slot.Slot
	if signed.Kind == statement.KindLedger {
		slots = d.querySlots(ctx) // RAUC is asked before any lock is taken.
	}

	var onLedger *ledgerOrder
	decide := func(tx *state.CampaignTx, now clock.Instant) ([]reason.Entry, error) {
		stmt, err := signed.Verify(statement.Recipient{Device: tx.Identity.Device, Compatible: cmp.Or(compatible, tx.Record.Observed.Compatible), Chain: tx.Identity.Chain})
		if err != nil {
			return []reason.Entry{refuseUnverified(tx.Record, signed.Kind, err)}, nil
		}
		if onLedger = d.asLedgerOrder(stmt); onLedger != nil {
			// An effect's key is locked before any record.
			return nil, nil
		}
		if ledger, ok := stmt.(statement.Ledger); ok {
			return d.applyLedger(ctx, tx, ledger, slots, now)
		}
		how.Location = storableLocation(how.Location)
		if how.heard {
			how.HeardIn = now.Boot
		}
		defer tx.Record.NoteRegularOrder(now)
		return d.apply(tx, stmt, signed, how.Delivery, now)
	}
	_, err = d.decide(ctx, func(tx *state.CampaignTx, now clock.Instant) ([]reason.Entry, error) {
		hadConflict := tx.Record.Desired != nil && tx.Record.Desired.ConflictingDigest != ""
		entries, err := decide(tx, now)
		if err != nil || len(entries) == 0 {
			return nil, err
		}
		answer = entries[len(entries)-1]
		newConflict := answer.Decision == reason.Conflict && !hadConflict
		if logged = !how.onlyNews || answer.Decision == reason.Accepted || newConflict; !logged {
			return nil, tx.CommitStatement() // A duplicate may have brought its bundle's location.
		}
		return entries, nil
	})
	if err == nil && onLedger != nil {
		return d.applyToLedger(ctx, *onLedger, how)
	}
	return answer, logged, err
}

func (d *Device) logRefusal(ctx context.Context, refusal reason.Entry, how submission) (answer reason.Entry, logged bool, err error) {
	if how.onlyNews {
		return refusal, false, nil
	}
	return refusal, true, d.Store.Log(ctx, refusal)
}

// storableLocation spells a path as a URL if it is not UTF-8, which is all that a record holds.
func storableLocation(location string) string {
	if utf8.ValidString(location) || !filepath.IsAbs(location) {
		return location
	}
	return (&url.URL{Scheme: "file", Path: location}).String()
}

func (d *Device) apply(tx *state.CampaignTx, stmt statement.Statement, signed *statement.Signed, delivery campaign.Delivery, now clock.Instant) ([]reason.Entry, error) {
	switch stmt := stmt.(type) {
	case statement.Intent:
		return tx.Record.Accept(stmt, signed, delivery), nil
	case statement.Grant:
		return []reason.Entry{tx.Record.Grant(stmt, "the authority")}, nil
	case statement.Resolution:
		return tx.Record.Resolve(stmt, now), nil
	case statement.Handover:
		return tx.ApplyHandover(stmt.To, signed.Compact)
	case statement.Reconcile:
		if stmt.Nonce == tx.Record.Nonce {
			if err := tx.SetDeviceID(stmt.Device); err != nil {
				return nil, err
			}
		}
		return tx.Record.Reconcile(stmt, signed), nil
	}
	return nil, reason.Failure.Because("a %s cannot be applied", signed.Kind)
}

// reject words the refusal of input that anyone could have sent. A true
// statement for another device counts as such, since anyone can pass it on.
func reject(err error) reason.Entry {
	refusal := reason.Of(err).Entry(reason.Rejected)
	refusal.Unauthenticated = true
	return refusal
}

// refuseUnverified defers, rather than rejects, what a device cannot check only
// because it has lost its identity.
func refuseUnverified(record *campaign.Record, kind statement.Kind, err error) reason.Entry {
	refusal := reject(err)
	lacksIdentity := refusal.Code == reason.ScopeUnknown || refusal.Code == reason.NoTrust
	if record.Reconciling() && lacksIdentity {
		refusal.Decision = reason.Deferred
		refusal.Reason = *reason.Reconciling.Because("this device is reconciling, and cannot check the %s: %v", kind, err).Then("%s", refusal.Next)
	}
	return refusal
}
