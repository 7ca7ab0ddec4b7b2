package state

import (
	"context"

	"pawl/internal/device/effect"
	"pawl/internal/wire/reason"
)

// RewindLedger has a valid ledger doubt a past that it may have forgotten. It returns the entry for the log.
func (s *Store) RewindLedger(ctx context.Context, cause string, past effect.UnknownPast) (entry reason.Entry, err error) {
	err = s.UpdateLedger(ctx, func(ledger *effect.Ledger) error {
		err := ledger.Rewind(s.NewID(), past)
		entry = reason.LedgerWentBack.Because("%s; %s", cause, ledger.Header().UnknownPast).Entry(reason.Accepted)
		return err
	})
	return entry, err
}
