// Package memstore keeps a fleet in memory, for the simulation and for tests. It
// keeps no sums or indexes, and counts afresh at each query, so it is also the
// plain statement of what package sqlstore must answer. It suits small fleets only.
package memstore

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// Store implements store.Store. Its zero value is an empty database.
type Store struct {
	// Fail, if set, is asked before each call on a transaction, and its error fails that call.
	Fail func() error

	writing       sync.Mutex
	committed     atomic.Pointer[tables]
	reads, writes atomic.Uint64
}

// tables are the database at one commit. A writer changes a clone. What they hold is never
// changed in place, and is encoded where a caller could otherwise reach into it.
type tables struct {
	commits     []commit
	authority   string
	campaigns   map[rollout.ID]string
	bundles     map[digest.SHA256]string
	issued      map[digest.SHA256]bool
	devices     map[statement.DeviceID]device
	members     map[memberKey]rollout.Member
	assignments map[assignmentKey]rollout.Assignment
	sweeps      map[rollout.ID]string
	previews    map[string]preview
	listenedAt  time.Time
	audit       []store.AuditEntry
	needs       []rollout.Need
	webhooks    map[string]webhook
	tokens      map[string]token
	sessions    map[digest.SHA256]store.Session
	signIns     map[digest.SHA256]store.SignIn
}

func (t tables) clone() *tables {
	t.commits, t.audit = slices.Clip(t.commits), slices.Clip(t.audit)
	t.campaigns, t.bundles, t.issued = cloneMap(t.campaigns), cloneMap(t.bundles), cloneMap(t.issued)
	t.devices, t.members, t.assignments = cloneMap(t.devices), cloneMap(t.members), cloneMap(t.assignments)
	t.sweeps, t.previews, t.webhooks = cloneMap(t.sweeps), cloneMap(t.previews), cloneMap(t.webhooks)
	t.tokens, t.sessions, t.signIns = cloneMap(t.tokens), cloneMap(t.sessions), cloneMap(t.signIns)
	return &t
}

// cloneMap makes a map of nil too.
func cloneMap[Key comparable, Value any](from map[Key]Value) map[Key]Value {
	if from == nil {
		return map[Key]Value{}
	}
	return maps.Clone(from)
}

func (s *Store) tables() *tables { return cmp.Or(s.committed.Load(), new(tables)) }

// Read implements store.Store.
func (s *Store) Read(_ context.Context, use func(store.Tx) error) error {
	s.reads.Add(1)
	return (&tx{tables: s.tables(), fail: s.Fail}).run(use)
}

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, use func(store.Tx) error) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	s.writes.Add(1)
	t := &tx{tables: s.tables().clone(), fail: s.Fail, writable: true}
	err := t.run(use)
	if err == nil {
		s.committed.Store(t.tables)
	}
	return err
}

// ReplaceWith makes this database a copy of another, behind the back of whoever uses it.
func (s *Store) ReplaceWith(from *Store) {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.committed.Store(from.tables())
}

// Listen implements store.Store. Nothing is announced: as on SQLite, another replica is noticed by polling.
func (s *Store) Listen(ctx context.Context, _ func()) { <-ctx.Done() }

// Transactions implements store.Store.
func (s *Store) Transactions() (reads, writes uint64) { return s.reads.Load(), s.writes.Load() }

// Close implements store.Store. The content stays, as it would on a disk.
func (s *Store) Close() error { return nil }
