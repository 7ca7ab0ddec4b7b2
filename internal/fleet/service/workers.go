package service

import (
	"context"
	"sync"
	"time"
)

// follow keeps the replica current: at once when another announces a commit, and
// at each tick in case an announcement was lost.
func (s *Service) follow(ctx context.Context) {
	announced := make(chan struct{}, 1)
	var listener sync.WaitGroup
	defer listener.Wait()
	listener.Go(func() { s.store.Listen(ctx, func() { nudge(announced) }) })
	s.every(ctx, announced, "follow the database", s.catchUp)
}

func (s *Service) keepTicking(ctx context.Context) {
	s.every(ctx, nil, "keep up campaigns", s.keepTime)
}

// keepSweeping runs apart from the clock, which a long sweep would otherwise stop.
func (s *Service) keepSweeping(ctx context.Context) { s.every(ctx, nil, "count devices", s.Sweep) }

// watchWrites starts a worker, and waits for its first answer: a replica on a standby must never seem healthy.
func (s *Service) watchWrites(ctx context.Context) {
	first, answered := make(chan struct{}, 1), make(chan struct{}, 1)
	nudge(first)
	s.workers.Go(func() {
		s.every(ctx, first, "check the database", func(ctx context.Context) error {
			s.checkWritesInTime(ctx, func() { nudge(answered) })
			return nil // A change of health is logged where it is noted.
		})
	})
	<-answered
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
