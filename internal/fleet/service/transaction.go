package service

import (
	"context"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

// view is one consistent look at the fleet.
type view struct {
	tx        store.Tx
	now       time.Time
	state     *rollout.FleetState
	authority store.Authority
	signer    signer
}

func (s *core) viewOf(tx store.Tx, of *snapshot) view {
	return view{tx: tx, now: s.now(), state: of.FleetState, authority: of.authority, signer: of.signer}
}

func (s *core) read(ctx context.Context, use func(view) error) error {
	before := s.replica.lastHead()
	return s.store.Read(ctx, func(tx store.Tx) error {
		_, current, err := s.replica.catchUp(tx, before)
		if err != nil {
			return err
		}
		return use(s.viewOf(tx, current))
	})
}

// catchUp brings the replica up to date, as every transaction does.
func (s *core) catchUp(ctx context.Context) error {
	return s.read(ctx, func(view) error { return nil })
}

// write commits what use changes, or nothing if it fails.
func (s *core) write(ctx context.Context, by string, use func(*change) error) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	var (
		c        *change
		from, to store.Head
		next     *snapshot
	)
	before := s.replica.lastHead()
	err := s.store.Write(ctx, func(tx store.Tx) (err error) {
		var current *snapshot
		if from, current, err = s.replica.catchUp(tx, before); err != nil {
			return err
		}
		c = s.newChange(tx, current, by)
		if err := use(c); err != nil {
			return err
		}
		if next, err = c.save(current); err != nil {
			return err
		}
		if next == nil && len(c.touched)+len(c.audited) == 0 {
			return nil
		}
		to = from.Next()
		return tx.Publish(to, store.Changes{State: next != nil, Devices: c.touched})
	})
	if err != nil || to.Serial == 0 {
		return err
	}
	s.replica.commit(from, to, next, c.touched, c.cached)
	for _, entry := range c.audited {
		s.options.Logger.Info(entry.Action, "actor", entry.Actor, "subject", entry.Subject, "detail", entry.Detail)
	}
	return nil
}

// readAs is read for an operator, who needs a role.
func readAs[Result any](ctx context.Context, s *core, by fleet.Operator, needs fleet.Role, use func(view) (Result, error)) (result Result, err error) {
	if err := require(by, needs); err != nil {
		return result, err
	}
	err = s.read(ctx, func(v view) (err error) {
		result, err = use(v)
		return err
	})
	return result, err
}

// writeAs is write for an operator, who needs a role.
func writeAs[Result any](ctx context.Context, s *core, by fleet.Operator, needs fleet.Role, use func(*change) (Result, error)) (result Result, err error) {
	if err := require(by, needs); err != nil {
		return result, err
	}
	err = s.write(ctx, by.Name, func(c *change) (err error) {
		result, err = use(c)
		return err
	})
	return result, err
}

func require(by fleet.Operator, role fleet.Role) error {
	if !by.May(role) {
		return reason.Forbidden.Because("token %s has the role %s, and this takes %s", by.Name, by.Role, role)
	}
	return nil
}
