package device

import (
	"context"

	"pawl/internal/device/effect"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Ledger reads the ledger, and returns nil if it is lost. It keeps the record's
// ledger nonce in step, for the caller to commit: set while the ledger is lost,
// so that the authority can answer with a new one, and only then.
func (d *Device) Ledger(ctx context.Context, tx *state.CampaignTx) (*effect.Ledger, error) {
	ledger, err := d.Store.Ledger(ctx)
	switch {
	case err == nil:
		tx.Record.LedgerNonce = ""
		return ledger, nil
	case !state.IsLost(err):
		return nil, err
	case tx.Record.LedgerNonce == "":
		tx.Record.LedgerNonce = statement.Nonce(d.Store.NewID())
	}
	return nil, nil
}

// createLedger answers a ledger statement. The nonce is spent first: were it to
// outlive the new ledger, a replay could wipe out that ledger's past too.
func (d *Device) createLedger(ctx context.Context, tx *state.CampaignTx, stmt statement.Ledger, now clock.Instant) ([]reason.Entry, error) {
	ledger, err := d.Ledger(ctx, tx)
	switch {
	case err != nil:
		return nil, err
	case ledger != nil:
		return []reason.Entry{reason.NotApplicable.Because("this device has a ledger, and a valid one is never replaced").Entry(reason.Rejected)}, nil
	case stmt.Nonce != tx.Record.LedgerNonce:
		return []reason.Entry{reason.WrongNonce.Because("the ledger statement answers nonce %s, which this device is not asking", stmt.Nonce).Entry(reason.Rejected)}, nil
	}
	tx.Record.LedgerNonce = ""
	if err := tx.Commit(); err != nil {
		return nil, err
	}
	var past *effect.UnknownPast
	if stmt.Past == statement.PastLost {
		past = &effect.UnknownPast{Before: now, Releases: stmt.Releases, Transitions: stmt.Transitions}
	}
	made := reason.LedgerMade.Because("the authority gave this device a new ledger, whose past is %s", stmt.Past)
	return []reason.Entry{made.Entry(reason.Accepted)}, d.Store.CreateLedger(ctx, stmt.Device, past)
}
