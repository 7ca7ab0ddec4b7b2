package service

import (
	"context"
	"time"

	"golang.org/x/sync/semaphore"

	"pawl/internal/fleet"
	"pawl/internal/fleet/identity"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

// view is one consistent look at the fleet.
type view struct {
	tx        store.Tx
	now       time.Time
	identity  *identity.Providers
	state     *rollout.FleetState
	authority store.Authority
	signer    signer
	// operator is who it is for, if anybody, and scope their selector.
	operator fleet.Operator
	scope    rollout.Selector
}

func (s *core) viewOf(tx store.Tx, of *snapshot) view {
	return view{tx: tx, now: s.now(), state: of.FleetState, authority: of.authority, signer: of.signer, identity: s.options.Identity}
}

// Reads share the store's connections. Operators' views can be long and devices come in crowds,
// so each have a share, and one connection is always left for the token of a pause.
const (
	maxOperatorReads = store.Readers / 2
	maxOtherReads    = store.Readers - maxOperatorReads - 1
)

func (s *core) read(ctx context.Context, use func(view) error) error {
	return s.readAmong(ctx, s.otherReads, use)
}

func (s *core) readAmong(ctx context.Context, share *semaphore.Weighted, use func(view) error) error {
	if err := share.Acquire(ctx, 1); err != nil {
		return err
	}
	defer share.Release(1)
	return s.readNow(ctx, use)
}

// readNow waits for no other kind of read. It is for a lookup of one row.
func (s *core) readNow(ctx context.Context, use func(view) error) error {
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

// write commits what use changes, or nothing if it fails. A long job is a loop of
// these: operators and reports that wait go ahead of its next batch.
func (s *core) write(ctx context.Context, by string, use func(*change) error) error {
	if err := s.turns.take(ctx); err != nil {
		return err
	}
	defer s.turns.pass()
	if priorityOf(ctx) == forOperators && !s.hasRoom() {
		defer s.options.Disk.UseReserve()()
	}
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
		if next == nil && len(c.touched)+len(c.audited) == 0 && !c.newNeeds {
			return nil
		}
		to = from.Next()
		return tx.Publish(to, store.Changes{State: next != nil, Devices: c.touched})
	})
	if reason.Is(err, reason.BadDatabase) {
		s.noteWrite(err)
	}
	if err == nil && c.hasEvents {
		nudge(s.eventsAdded)
	}
	if err != nil || to.Serial == 0 {
		return err
	}
	s.replica.commit(from, to, next, c.touched, c.cached)
	s.noteWrite(nil)
	for _, entry := range c.audited {
		s.options.Logger.Info(entry.Action, "actor", entry.Actor, "subject", entry.Subject, "detail", entry.Detail)
	}
	return nil
}
