package device

import (
	"context"
	"slices"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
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

// applyLedger answers a ledger statement: for a lost ledger, or for one that went back in time.
func (d *Device) applyLedger(ctx context.Context, tx *state.CampaignTx, stmt statement.Ledger, slots []slot.Slot, now clock.Instant) ([]reason.Entry, error) {
	ledger, err := d.Ledger(ctx, tx)
	if err != nil {
		return nil, err
	}
	var past *effect.UnknownPast
	if stmt.Past == statement.PastLost {
		past = new(d.unknownPast(Told{Releases: stmt.Releases, Transitions: stmt.Transitions, Versions: stmt.Versions, Only: stmt.Only}, slots, tx.Record, now))
	}
	var refusal *reason.Reason
	switch {
	case ledger != nil && ledger.Header().ID == stmt.Ledger:
		entry, err := d.Store.RewindLedger(ctx, "the authority says that the ledger went back in time", *past)
		return []reason.Entry{entry}, err
	case stmt.Ledger != "":
		refusal = reason.NotApplicable.Because("the statement is about ledger %s, which this device does not have", stmt.Ledger)
	case ledger != nil:
		refusal = reason.NotApplicable.Because("this device has a ledger, and a valid one is never replaced")
	case stmt.Nonce != tx.Record.LedgerNonce:
		refusal = reason.WrongNonce.Because("the ledger statement answers nonce %s, which this device is not asking", stmt.Nonce)
	}
	if refusal != nil {
		return []reason.Entry{refusal.Entry(reason.Rejected)}, nil
	}
	// The nonce is spent first: were it to outlive the new ledger, a replay could wipe out that ledger's past too.
	tx.Record.LedgerNonce = ""
	if err := tx.Commit(); err != nil {
		return nil, err
	}
	made := reason.LedgerMade.Because("the authority gave this device a new ledger, whose past is %s", stmt.Past)
	return []reason.Entry{made.Entry(reason.Accepted)}, d.Store.CreateLedger(ctx, stmt.Device, past)
}

// DoubtUnseenInstalls rewinds a ledger that has missed an install which the agent found only after
// a reboot. The hooks do that too, but cannot once an attempt has overwritten the slot.
func (d *Device) DoubtUnseenInstalls(ctx context.Context, record *campaign.Record, slots slot.Snapshot, now clock.Instant) ([]reason.Entry, error) {
	unseen := slices.DeleteFunc(record.UnseenInstalls(slots.Slots, now), func(name slot.Name) bool { return name == slots.Booted().Name })
	if len(unseen) == 0 {
		return nil, nil
	}
	ledger, err := d.Store.Ledger(ctx)
	if err != nil || !ledger.MissedUnseenInstall(slots.Slots, unseen) {
		return nil, nil //nolint:nilerr // What is wrong with the ledger is the hook's to refuse.
	}
	entry, err := d.Store.RewindLedger(ctx, effect.CauseMissedInstall, d.unknownPast(Told{}, slots.Slots, record, now))
	if err != nil {
		return nil, err
	}
	return []reason.Entry{entry}, d.Store.UpdateLedger(ctx, func(ledger *effect.Ledger) error {
		ledger.NoteInstalls(effect.CountInstalls(slots.Slots))
		return nil
	})
}

// UncountUnfinishedInstall brings the ledger's counts back to RAUC's. A failure must not keep the install's outcome from being saved.
func (d *Device) UncountUnfinishedInstall(ctx context.Context, slots slot.Snapshot) {
	_ = d.Store.UpdateLedger(ctx, func(ledger *effect.Ledger) error {
		ledger.UncountUnfinished(slots.Slots)
		return nil
	})
}

// FollowAbandoned returns what to log. A ledger that cannot be written stays as it is, and stops nothing.
func (d *Device) FollowAbandoned(ctx context.Context, record *campaign.Record, now clock.Instant) (entries []reason.Entry) {
	if err := d.Store.UpdateLedger(ctx, func(ledger *effect.Ledger) (err error) {
		entries, err = ledger.FollowAbandoned(record.HasAbandoned, now)
		return err
	}); err != nil {
		return nil
	}
	return entries
}
