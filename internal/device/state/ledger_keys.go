package state

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/reason"
)

const (
	// operatorPatience outlasts a background query, but not a dispatch.
	operatorPatience = 2 * time.Second
	// contestPatience bounds the wait for a lock that was free a moment ago.
	contestPatience = time.Second
)

// LockKey waits up to patience for the right to query or dispatch one effect,
// and otherwise fails with reason.EffectRunning. Unlike a record's lock, this
// one spans calls to the target, and a command inherits it.
func (s *Store) LockKey(ctx context.Context, key effect.Key, patience time.Duration) (durable.Lock, error) {
	// The wait is on the store's clock, so that a simulation need not sit it out.
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 250*time.Millisecond) {
		if !s.KeyHeld(key) {
			if lock, err := s.takeKey(ctx, key); !errors.Is(err, context.DeadlineExceeded) {
				return lock, err
			}
		}
		if patience <= 0 {
			return nil, reason.EffectRunning.Because("a hook or a command of effect %s is still running", key.Short()).
				Then("wait for the process that has %s open, or end it", s.keyPath(key))
		}
		if err := s.options.Clock.Sleep(ctx, pause); err != nil {
			return nil, err
		}
		patience -= pause
	}
}

// KeyHeld reports whether a hook, or a command that outlived one, is at work on an effect.
func (s *Store) KeyHeld(key effect.Key) bool {
	held, _ := s.options.FS.Locked(s.keyPath(key)) // A lock that cannot be read cannot be taken either, which says why.
	return held
}

func (s *Store) takeKey(ctx context.Context, key effect.Key) (durable.Lock, error) {
	ctx, cancel := context.WithTimeout(ctx, contestPatience)
	defer cancel()
	lock, err := s.options.FS.Lock(ctx, s.keyPath(key))
	if errors.Is(err, fs.ErrNotExist) {
		if err = s.options.FS.MkdirAll(filepath.Dir(s.keyPath(key))); err == nil {
			lock, err = s.options.FS.Lock(ctx, s.keyPath(key))
		}
	}
	if err != nil && !errors.Is(err, ctx.Err()) {
		return nil, reason.StateUnwritable.Because("lock effect %s: %v", key.Short(), err)
	}
	return lock, err
}

func (s *Store) keyPath(key effect.Key) string {
	return filepath.Join(s.Dir(), "effect-locks", string(key))
}
