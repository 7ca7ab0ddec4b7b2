// Package sqlstore keeps a fleet in SQLite or PostgreSQL, with one set of queries.
package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"sync/atomic"
	"time"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

// dialect is what differs between the two databases.
type dialect interface {
	// rewrite spells a query whose arguments are "?", and "IN ?" for a list.
	rewrite(query string) string
	// list makes an argument of a []string or an []int64.
	list(values any) any
	// insert adds rows of plain values to "table (columns)".
	insert(t *tx, into, onConflict string, rows [][]any)
	// begin starts a transaction that writes.
	begin(ctx context.Context, db *sql.DB, options *sql.TxOptions) (*sql.Tx, error)
	// recentRows names as r the rows of a table that some devices have from their oldest campaign on.
	recentRows(table string) string
	// lock waits for the turn to write.
	lock(t *tx)
	// announce wakes the other replicas when the transaction commits.
	announce(t *tx)
	// listen calls heard for each announcement, until the context or the link ends.
	listen(ctx context.Context, heard func()) error
	// bound gives the context for a transaction's statements.
	bound(ctx context.Context) (context.Context, context.CancelFunc)
	migration() migration
}

// Store implements store.Store.
type Store struct {
	dialect       dialect
	reads, writes *pool
	idIndex       atomic.Pointer[idIndex]
}

// Close ends the connections.
func (s *Store) Close() error { return errors.Join(s.reads.db.Close(), s.writes.db.Close()) }

// Shared reports whether replicas on other machines may use the database.
func (s *Store) Shared() bool {
	_, shared := s.dialect.(postgres)
	return shared
}

// Transactions implements store.Store.
func (s *Store) Transactions() (reads, writes uint64) {
	return s.reads.begun.Load(), s.writes.begun.Load()
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, use func(store.Tx) error) error {
	return s.read(ctx, func(t *tx) error { return use(t) })
}

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, use func(store.Tx) error) error {
	return s.write(ctx, func(t *tx) error { return use(t) })
}

func (s *Store) read(ctx context.Context, use func(*tx) error) error {
	return s.transact(ctx, s.reads, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}, use)
}

func (s *Store) write(ctx context.Context, use func(*tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Each statement must see what the writer before committed while this one waited for the lock.
	err := s.transact(context.WithoutCancel(ctx), s.writes, &sql.TxOptions{Isolation: sql.LevelReadCommitted}, func(t *tx) error {
		if s.dialect.lock(t); t.err != nil {
			return t.err
		}
		return use(t)
	})
	// A connection to a standby, or one that began read-only, stays so when a new one could write.
	if s.Shared() && reason.Is(err, reason.BadDatabase) {
		s.writes.db.SetMaxIdleConns(0)
		s.writes.db.SetMaxIdleConns(postgresWriters)
	}
	return err
}

func (s *Store) begin(ctx context.Context, from *pool, options *sql.TxOptions) (*sql.Tx, error) {
	from.begun.Add(1)
	if from == s.writes {
		return s.dialect.begin(ctx, from.db, options)
	}
	return from.db.BeginTx(ctx, options)
}

func (s *Store) transact(ctx context.Context, from *pool, options *sql.TxOptions, use func(*tx) error) error {
	ctx, cancel := s.dialect.bound(ctx)
	defer cancel()
	inner, err := s.begin(ctx, from, options)
	if err != nil {
		return store.Failure(err)
	}
	t := &tx{ctx: ctx, sql: inner, store: s, pool: from}
	defer func() {
		_ = inner.Rollback() // After a commit it does nothing.
		from.prepare(ctx, t.unprepared)
	}()
	if err := use(t); err != nil || t.err != nil {
		return cmp.Or(t.err, err)
	}
	return store.Failure(inner.Commit())
}

// Listen implements store.Store.
func (s *Store) Listen(ctx context.Context, heard func()) {
	for ctx.Err() == nil {
		_ = s.dialect.listen(ctx, heard) // Queries fail too, and say why.
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}
