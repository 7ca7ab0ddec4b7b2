package state

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json"

	"pawl/internal/device/usage"
	"pawl/internal/platform/durable"
)

// storedUsage has only the agent for a writer. Its lock is taken last of all.
type storedUsage struct {
	header
	usage.Record
}

// ReadUsage returns what bundles have cost. A count that is lost starts again.
func (s *Store) ReadUsage(ctx context.Context) (usage.Record, error) {
	var stored storedUsage
	if !s.usage.Exists() {
		return stored.Record, nil
	}
	err := s.usage.lock(ctx, func(tx *durable.Tx) error {
		payload, err := s.usage.read(tx)
		if err != nil {
			return err
		}
		return decode(s.usage.name, payload, &stored)
	})
	if IsLost(err) {
		err = nil
	}
	return stored.Record, err
}

// SaveUsage replaces the count.
func (s *Store) SaveUsage(ctx context.Context, record *usage.Record) error {
	payload, err := json.Marshal(storedUsage{header{format}, *record})
	if err != nil {
		return err
	}
	return s.usage.lock(ctx, func(tx *durable.Tx) error {
		_, err := tx.Read()
		if errors.Is(err, durable.ErrMissing) || errors.Is(err, durable.ErrDamaged) {
			err = tx.Create(payload, 0)
		} else if err == nil {
			err = tx.Commit(payload, 0)
		}
		return s.usage.explain(err)
	})
}
