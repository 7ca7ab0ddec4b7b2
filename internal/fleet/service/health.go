package service

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

const (
	// probeAfter is how long a replica goes without a commit before it tries one.
	probeAfter = 3 * time.Second
	// stuckAfter is how long that may take. A write can hang, as when a synchronous standby is gone.
	stuckAfter = 10 * time.Second
)

// Disk is the disk under a database on this machine.
type Disk interface {
	// CheckRoom fails while the disk is full, or nearly so.
	CheckRoom() error
	// UseReserve frees the room that was set aside, until the function that it returns is called.
	UseReserve() (done func())
}

// health is whether the replica can write.
type health struct {
	failing atomic.Bool

	mu sync.Mutex
	// noRoom is from the last look at the disk, and failed from the last write.
	noRoom, failed error
	committedAt    time.Time
}

// canWrite reads no database. A replica that cannot write could hear of no
// failure and take no pause, so it must give out no install.
func (s *core) canWrite() bool { return !s.health.failing.Load() }

// updateHealth wakes the waiting check-ins if the change alters what they may be given.
func (s *core) updateHealth(update func(*health)) {
	h := &s.health
	h.mu.Lock()
	defer h.mu.Unlock()
	update(h)
	fault := cmp.Or(h.noRoom, h.failed)
	if was := h.failing.Swap(fault != nil); was == (fault != nil) {
		return
	}
	if fault != nil {
		s.options.Logger.Error("cannot write to the database, and gives out no install", "error", fault)
	} else {
		s.options.Logger.Info("can write to the database again")
	}
	s.replica.wakeAll()
}

// noteWrite takes the result of a write that the database failed, or that changed it.
func (s *core) noteWrite(err error) {
	s.updateHealth(func(h *health) {
		if h.failed = err; err == nil {
			h.committedAt = s.options.Now()
		}
	})
}

// hasRoom looks at the disk, if there is one to look at.
func (s *core) hasRoom() bool {
	if s.options.Disk == nil {
		return true
	}
	err := s.options.Disk.CheckRoom()
	s.updateHealth(func(h *health) { h.noRoom = err })
	return err == nil
}

// checkWrites finds out whether the replica can write, unless a recent commit shows it.
func (s *core) checkWrites(ctx context.Context) {
	if !s.hasRoom() {
		return
	}
	s.health.mu.Lock()
	quiet := s.options.Now().Sub(s.health.committedAt).Abs()
	s.health.mu.Unlock()
	if s.canWrite() && quiet < probeAfter {
		return
	}
	// A session that is over before the commit: a real write, which leaves nothing for other replicas to read.
	session := store.Session{Hash: hashOf("probe")}
	if err := s.write(withPriority(ctx, forOperators), rollout.ByPolicy, func(c *change) error {
		return cmp.Or(c.tx.AddSession(session, time.Time{}), c.tx.EndSession(session.Hash))
	}); err == nil {
		s.noteWrite(nil)
	}
}

// checkWritesInTime is checkWrites for a server. It calls known as soon as canWrite can be believed.
func (s *core) checkWritesInTime(ctx context.Context, known func()) {
	defer known()
	defer time.AfterFunc(stuckAfter, func() {
		s.noteWrite(reason.BadDatabase.Because("the database has taken no write for %s", stuckAfter))
		known()
	}).Stop()
	s.checkWrites(ctx)
}

// Check says why the replica is not healthy, in words that anybody may see.
func (s *Service) Check(ctx context.Context) error {
	switch {
	case s.draining.Err() != nil:
		return reason.BadDatabase.Because("the server is shutting down")
	case s.readNow(ctx, func(view) error { return nil }) != nil:
		return reason.BadDatabase.Because("the server cannot reach its database").Then("its log says why")
	case !s.canWrite():
		return reason.BadDatabase.Because("the server cannot write to its database").Then("its log says why")
	}
	return nil
}
