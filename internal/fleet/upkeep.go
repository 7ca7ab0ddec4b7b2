package fleet

import (
	"context"
	"slices"
	"sync"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
)

// follow keeps the replica current: at once when another announces a commit, and
// at each tick in case an announcement was lost.
func (s *Service) follow(ctx context.Context) {
	announced := make(chan struct{}, 1)
	var listener sync.WaitGroup
	defer listener.Wait()
	listener.Go(func() { s.store.Listen(ctx, func() { nudge(announced) }) })
	s.every(ctx, announced, "follow the database", s.Check)
}

// keepUp does what only time brings about. Every replica does it, and the first wins.
func (s *Service) keepUp(ctx context.Context) {
	// While no server listened, a device's silence was not its own fault.
	listeningSince, savedAt := s.now(), s.now()
	s.every(ctx, nil, "keep up campaigns", func(ctx context.Context) (err error) {
		defer func() {
			if err != nil {
				listeningSince = s.now()
			}
		}()
		if now := s.now(); now.Sub(savedAt) >= rollout.LastSeenLag-s.options.Tick {
			if savedAt, err = now, s.saveSeen(ctx); err != nil {
				return err
			}
		}
		return s.passTime(ctx, listeningSince)
	})
}

// every runs work at each tick and each signal, and logs a lasting failure once.
func (s *Service) every(ctx context.Context, signal <-chan struct{}, what string, work func(context.Context) error) {
	ticker := time.NewTicker(s.options.Tick)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		case <-signal:
		}
		err := work(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			s.options.Logger.Error("cannot "+what, "error", err)
		} else if err == nil && failing {
			s.options.Logger.Info("can " + what + " again")
		}
		failing = err != nil
	}
}

// saveSeen writes the idle check-ins since the last time, many to a statement.
func (s *Service) saveSeen(ctx context.Context) error {
	ids := s.replica.present(func(p *presence) bool { return p.seen.Swap(false) })
	slices.Sort(ids)
	for chunk := range slices.Chunk(ids, 5*recordsAtOnce) {
		if err := s.write(ctx, rollout.ByPolicy, func(c *change) error {
			c.tx.MarkSeen(c.now, chunk)
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// passTime ends soaks and counts silent devices as failed. It writes only if there are any.
func (s *Service) passTime(ctx context.Context, listeningSince time.Time) error {
	due := false
	if err := s.read(ctx, func(v view) error {
		due = len(v.soaked()) > 0 || len(v.tx.Overdue(v.now, listeningSince, 1)) > 0
		return nil
	}); err != nil || !due {
		return err
	}
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		c.stepping = c.soaked()
		overdue := c.tx.Overdue(c.now, listeningSince, recordsAtOnce)
		c.load(devicesOf(overdue)...)
		for _, target := range overdue {
			if r := c.records[target.Device]; r != nil {
				c.tx.LoadMembers([]rollout.ID{target.Campaign}, r)
				r.MarkSilent()
				c.tell(rollout.ByPolicy, r, reason.DeviceSilent.Because("the device began to install, and has now been silent for over %s", target.SilenceTimeout))
			}
		}
		return nil
	})
}

func (v view) soaked() (ids []rollout.ID) {
	for _, c := range v.world.Campaigns {
		if c.SoakEnded(v.now) {
			ids = append(ids, c.ID)
		}
	}
	return ids
}
