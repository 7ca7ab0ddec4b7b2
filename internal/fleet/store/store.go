// Package store keeps a fleet in SQLite or PostgreSQL, with one set of queries.
//
// Writers take turns, across all replicas. So a report, the tallies that it
// changes and the halt that follows from them are one commit, no generation can be
// given out twice, and every commit has a serial number by which replicas follow.
// Throughput comes from putting many reports into one commit.
package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"pawl/internal/wire/reason"
)

// dialect is what differs between the two databases.
type dialect interface {
	// rewrite spells a query whose arguments are "?", and "IN ?" for a list.
	rewrite(query string) string
	// list makes an argument of a []string or an []int64.
	list(values any) any
	// insert adds rows of plain values to "table (columns)".
	insert(t *Tx, into, onConflict string, rows [][]any)
	// lock waits for the turn to write.
	lock(t *Tx)
	// announce wakes the other replicas when the transaction commits.
	announce(t *Tx)
	// listen calls heard for each announcement, until the context or the link ends.
	listen(ctx context.Context, heard func()) error
	// bound gives the context for a transaction's statements.
	bound(ctx context.Context) (context.Context, context.CancelFunc)
	migration() migration
}

// Store is a fleet's database. It is safe for concurrent use.
type Store struct {
	dialect       dialect
	reads, writes *pool
	idIndex       atomic.Pointer[idIndex]
}

// IsPostgres tells the URL of a PostgreSQL database from the path of a SQLite file.
func IsPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// Open opens the database at a PostgreSQL URL or a SQLite file's path, and brings its schema up to date.
func Open(ctx context.Context, address string) (*Store, error) {
	open := openSQLite
	if IsPostgres(address) {
		open = openPostgres
	}
	s, err := open(address)
	if err != nil {
		return nil, unusable(err)
	}
	if err := s.migrate(ctx); err != nil {
		return nil, errors.Join(unusable(err), s.Close())
	}
	return s, nil
}

// Close ends the connections.
func (s *Store) Close() error { return errors.Join(s.reads.db.Close(), s.writes.db.Close()) }

// Shared reports whether replicas on other machines may use the database.
func (s *Store) Shared() bool {
	_, shared := s.dialect.(postgres)
	return shared
}

// Transactions counts those begun since Open.
func (s *Store) Transactions() (reads, writes uint64) {
	return s.reads.begun.Load(), s.writes.begun.Load()
}

// Read calls use with one consistent view of the database.
func (s *Store) Read(ctx context.Context, use func(*Tx) error) error {
	return s.transact(ctx, s.reads, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}, use)
}

// Write calls use as the only writer, and commits durably unless it fails. Once
// begun, it goes on even if the context ends.
func (s *Store) Write(ctx context.Context, use func(*Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	// Each statement must see what the writer before committed while this one waited for the lock.
	return s.transact(context.WithoutCancel(ctx), s.writes, &sql.TxOptions{Isolation: sql.LevelReadCommitted}, func(t *Tx) error {
		t.writing = true
		s.dialect.lock(t)
		return use(t)
	})
}

func (s *Store) transact(ctx context.Context, from *pool, options *sql.TxOptions, use func(*Tx) error) error {
	ctx, cancel := s.dialect.bound(ctx)
	defer cancel()
	from.begun.Add(1)
	inner, err := from.db.BeginTx(ctx, options)
	if err != nil {
		return unusable(err)
	}
	t := &Tx{ctx: ctx, sql: inner, store: s, pool: from}
	defer func() {
		_ = inner.Rollback() // After a commit it does nothing.
		from.prepare(ctx, t.unprepared)
	}()
	if err := use(t); err != nil || t.err != nil {
		return cmp.Or(t.Err(), err)
	}
	return unusable(inner.Commit())
}

// Listen calls heard whenever another replica may have committed, until the context ends.
func (s *Store) Listen(ctx context.Context, heard func()) {
	for ctx.Err() == nil {
		_ = s.dialect.listen(ctx, heard) // Queries fail too, and say why.
		select {
		case <-ctx.Done():
		case <-time.After(time.Second):
		}
	}
}

func unusable(err error) error {
	if err == nil {
		return nil
	}
	return reason.BadDatabase.Because("the database: %v", err)
}
