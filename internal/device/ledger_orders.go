package device

import (
	"context"
	"fmt"

	"pawl/internal/device/effect"
	"pawl/internal/device/state"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// ledgerOrder is a statement that changes the ledger, and not the campaign record.
type ledgerOrder struct {
	subject string
	apply   func(context.Context) (reason.Entry, error)
}

// asLedgerOrder returns nil for any other statement.
func (d *Device) asLedgerOrder(stmt statement.Statement) *ledgerOrder {
	switch stmt := stmt.(type) {
	case statement.Resolution:
		if stmt.Attempt != "" {
			return nil
		}
		return &ledgerOrder{"the verdict on effect " + stmt.Key, func(ctx context.Context) (reason.Entry, error) {
			return d.Store.ResolveEffect(ctx, effect.Resolution{
				Ledger: stmt.Ledger, Key: effect.Key(stmt.Key), Dispatch: uint64(*stmt.Dispatch),
				Verdict: effect.Verdict(stmt.Verdict), By: stmt.By, Reason: stmt.Reason,
			})
		}}
	case statement.Redo:
		return &ledgerOrder{"the redo of effect " + stmt.Key, func(ctx context.Context) (reason.Entry, error) {
			return d.Store.RedoEffect(ctx, effect.Redo{Ledger: stmt.Ledger, Key: effect.Key(stmt.Key), Dispatch: uint64(stmt.Dispatch), By: stmt.By, Reason: stmt.Reason})
		}}
	case statement.Assumptions:
		return &ledgerOrder{"the assumptions", func(ctx context.Context) (reason.Entry, error) { return d.Store.Assume(ctx, stmt) }}
	}
	return nil
}

// applyToLedger defers an order while the ledger is lost. As an error, that would
// keep the statements behind it in an inbox or a check-in from being read.
func (d *Device) applyToLedger(ctx context.Context, order ledgerOrder) (reason.Entry, error) {
	answer, err := order.apply(ctx)
	if state.IsLost(err) {
		answer = reason.Of(fmt.Errorf("%s cannot be placed: %w", order.subject, err)).Entry(reason.Deferred)
		return answer, d.Store.Log(ctx, answer)
	}
	return answer, err
}

// LedgerDetail returns what an assumption or a redo must name, or nil unless the ledger is
// the one with this id. What is wrong with a ledger is for Status to tell.
func (d *Device) LedgerDetail(ctx context.Context, id string) *protocol.LedgerDetail {
	ledger, err := d.Store.Ledger(ctx)
	if err != nil || ledger.Header().ID != id {
		return nil
	}
	detail, err := ledger.Detail()
	if err != nil {
		return nil
	}
	return &detail
}
