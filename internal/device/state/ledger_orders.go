package state

import (
	"context"

	"pawl/internal/device/effect"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Assume takes what operators assume about the ledger's unknown past, and logs the decision.
func (s *Store) Assume(ctx context.Context, said statement.Assumptions) (reason.Entry, error) {
	return s.decideOnLedger(ctx, func(ledger *effect.Ledger, now clock.Instant) ([]reason.Entry, error) {
		return ledger.Assume(said, now)
	})
}

// RedoEffect makes a finished effect owed again, and logs the decision.
func (s *Store) RedoEffect(ctx context.Context, order effect.Redo) (reason.Entry, error) {
	return s.decideOnLedger(ctx, func(ledger *effect.Ledger, now clock.Instant) ([]reason.Entry, error) {
		entry, err := ledger.Redo(order, now)
		return []reason.Entry{entry}, err
	})
}

// decideOnLedger commits a decision and logs its entries, the last of which is the answer.
func (s *Store) decideOnLedger(ctx context.Context, decide func(*effect.Ledger, clock.Instant) ([]reason.Entry, error)) (reason.Entry, error) {
	now, err := s.options.Clock.Now()
	if err != nil {
		return reason.Entry{}, err
	}
	var entries []reason.Entry
	if err := s.UpdateLedger(ctx, func(ledger *effect.Ledger) (err error) {
		entries, err = decide(ledger, now)
		return err
	}); err != nil {
		return reason.Entry{}, err
	}
	return entries[len(entries)-1], s.Log(context.WithoutCancel(ctx), entries...)
}
