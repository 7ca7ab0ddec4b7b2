package device

import (
	"cmp"
	"context"
	"fmt"

	"pawl/internal/device/effect"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// ledgerOrder is a statement that changes the ledger, and not the campaign record.
type ledgerOrder struct {
	subject string
	// try decides on a copy of the ledger. apply saves and logs the decision.
	try   func(*effect.Ledger, clock.Instant) (reason.Entry, error)
	apply func(context.Context) (reason.Entry, error)
}

// asLedgerOrder returns nil for any other statement.
func (d *Device) asLedgerOrder(stmt statement.Statement) *ledgerOrder {
	switch stmt := stmt.(type) {
	case statement.Resolution:
		if stmt.Attempt != "" {
			return nil
		}
		verdict := effect.Resolution{
			Ledger: stmt.Ledger, Key: effect.Key(stmt.Key), Dispatch: uint64(*stmt.Dispatch),
			Verdict: effect.Verdict(stmt.Verdict), By: stmt.By, Reason: stmt.Reason,
		}
		return &ledgerOrder{
			subject: "the verdict on effect " + stmt.Key,
			try: func(ledger *effect.Ledger, now clock.Instant) (reason.Entry, error) {
				return ledger.Resolve(verdict, now)
			},
			apply: func(ctx context.Context) (reason.Entry, error) { return d.Store.ResolveEffect(ctx, verdict) },
		}
	case statement.Redo:
		redo := effect.Redo{Ledger: stmt.Ledger, Key: effect.Key(stmt.Key), Dispatch: uint64(stmt.Dispatch), By: stmt.By, Reason: stmt.Reason}
		return &ledgerOrder{
			subject: "the redo of effect " + stmt.Key,
			try:     func(ledger *effect.Ledger, now clock.Instant) (reason.Entry, error) { return ledger.Redo(redo, now) },
			apply:   func(ctx context.Context) (reason.Entry, error) { return d.Store.RedoEffect(ctx, redo) },
		}
	case statement.Assumptions:
		return &ledgerOrder{
			subject: "the assumptions",
			try: func(ledger *effect.Ledger, now clock.Instant) (reason.Entry, error) {
				entries, err := ledger.Assume(stmt, now)
				if err != nil {
					return reason.Entry{}, err
				}
				return entries[len(entries)-1], nil
			},
			apply: func(ctx context.Context) (reason.Entry, error) { return d.Store.Assume(ctx, stmt) },
		}
	}
	return nil
}

// applyToLedger defers an order while the ledger is lost. As an error, that would
// keep the statements behind it in an inbox or a check-in from being read.
func (d *Device) applyToLedger(ctx context.Context, order ledgerOrder, how submission) (answer reason.Entry, logged bool, err error) {
	if how.onlyNews {
		if answer, err = d.tryOnLedger(ctx, order); err == nil && answer.Decision != reason.Accepted {
			return answer, false, nil
		}
	}
	if err == nil {
		answer, err = order.apply(ctx)
	}
	if state.IsLost(err) {
		return d.logRefusal(ctx, reason.Of(fmt.Errorf("%s cannot be placed: %w", order.subject, err)).Entry(reason.Deferred), how)
	}
	return answer, true, err
}

func (d *Device) tryOnLedger(ctx context.Context, order ledgerOrder) (reason.Entry, error) {
	now, clockErr := d.Clock.Now()
	ledger, err := d.Store.Ledger(ctx)
	if err = cmp.Or(err, clockErr); err != nil {
		return reason.Entry{}, err
	}
	return order.try(ledger, now)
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
