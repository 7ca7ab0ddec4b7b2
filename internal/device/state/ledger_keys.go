package state

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"sync"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/platform/clock"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/reason"
)

const (
	// operatorLockTimeout outlasts a background query, but not a dispatch.
	operatorLockTimeout = 2 * time.Second
	// contendedLockTimeout bounds the wait for a lock that was free a moment ago.
	contendedLockTimeout = time.Second
)

// LockKey waits up to timeout for the right to query or dispatch one effect,
// and otherwise fails with reason.EffectRunning. Unlike a record's lock, this
// one spans calls to the target, and a command inherits it.
func (s *Store) LockKey(ctx context.Context, key effect.Key, timeout time.Duration) (durable.Lock, error) {
	// The wait is on the store's clock, so that a simulation need not sit it out.
	for delay := 5 * time.Millisecond; ; delay = min(2*delay, 250*time.Millisecond) {
		if !s.KeyLocked(key) {
			if lock, err := s.tryLockKey(ctx, key); !errors.Is(err, context.DeadlineExceeded) {
				return lock, err
			}
		}
		if timeout <= 0 {
			return nil, reason.EffectRunning.Because("a hook or a command of effect %s is still running", key.Short()).
				Then("wait for the process that has %s open, or end it", s.keyPath(key))
		}
		if err := s.options.Clock.Sleep(ctx, delay); err != nil {
			return nil, err
		}
		timeout -= delay
	}
}

// KeyLocked reports whether a hook, or a command that outlived one, is at work on an effect.
func (s *Store) KeyLocked(key effect.Key) bool {
	held, _ := s.options.FS.Locked(s.keyPath(key)) // A lock that cannot be read cannot be taken either, which says why.
	return held
}

// StillSending reports whether a process of the record's latest dispatch lives,
// which the key's lock does not tell of one that has closed it.
func (s *Store) StillSending(record effect.Record, now clock.Instant) bool {
	tag := record.Tag(now)
	return tag != 0 && s.options.StillRuns != nil && s.options.StillRuns(tag)
}

func (s *Store) tryLockKey(ctx context.Context, key effect.Key) (durable.Lock, error) {
	ctx, cancel := context.WithTimeout(ctx, contendedLockTimeout)
	defer cancel()
	lock, err := s.options.FS.Lock(ctx, s.keyPath(key))
	if errors.Is(err, fs.ErrNotExist) {
		if err = s.options.FS.MkdirAll(s.keyLocksDir()); err == nil {
			lock, err = s.options.FS.Lock(ctx, s.keyPath(key))
		}
	}
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, reason.StateUnwritable.Because("lock effect %s: %v", key.Short(), err)
	}
	return lock, err
}

// PruneKeyLocks removes the lock files of the effects that a ledger has as done.
//
// The others stay. The first release does not notice if a file is removed just as
// it locks it, which is harmless only where it then finds nothing to send.
func (s *Store) PruneKeyLocks(ledger *effect.Ledger) {
	done := sync.OnceValue(ledger.DoneKeys)
	// What cannot be removed does no harm, and the next call tries again.
	_ = s.options.FS.PruneLocks(s.keyLocksDir(), func(name string) bool { return done()[effect.Key(name)] })
}

func (s *Store) keyLocksDir() string { return filepath.Join(s.Dir(), "effect-locks") }

func (s *Store) keyPath(key effect.Key) string { return filepath.Join(s.keyLocksDir(), string(key)) }
