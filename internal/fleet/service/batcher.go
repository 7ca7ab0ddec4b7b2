package service

import (
	"context"
	"runtime/debug"
	"sync"

	"pawl/internal/wire/reason"
)

// These bound how long one batch keeps other writers waiting. An assignment takes far less work than a report.
const (
	maxBatch       = 256
	maxAssignments = 1024
)

// batcher gives one transaction all the jobs that came while the last one ran.
// A lone job waits for nothing, and a crowd shares one sync.
type batcher[Job any] struct {
	do      func(context.Context, []Job) error
	limit   int
	queue   chan queued[Job]
	stopped chan struct{}
	stop    sync.Once
}

type queued[Job any] struct {
	job  Job
	done chan error
}

func newBatcher[Job any](limit int, do func(context.Context, []Job) error) *batcher[Job] {
	return &batcher[Job]{do: do, limit: limit, queue: make(chan queued[Job]), stopped: make(chan struct{})}
}

// submit returns the error of the job's batch. After an error the job may still be in use.
func (b *batcher[Job]) submit(ctx context.Context, job Job) error {
	done := make(chan error, 1)
	select {
	case b.queue <- queued[Job]{job, done}:
	case <-b.stopped:
		return reason.BadDatabase.Because("the server is shutting down")
	case <-ctx.Done():
		return ctx.Err()
	}
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (b *batcher[Job]) run(ctx context.Context) {
	defer b.stop.Do(func() { close(b.stopped) })
	for {
		select {
		case <-ctx.Done():
			return
		case first := <-b.queue:
			batch := b.gather(first)
			jobs := make([]Job, len(batch))
			for i, each := range batch {
				jobs[i] = each.job
			}
			err := b.safely(withPriority(context.WithoutCancel(ctx), forDevices), jobs)
			for _, each := range batch {
				each.done <- err
			}
		}
	}
}

// safely stands in for the recovery that net/http gives a handler's own goroutine.
func (b *batcher[Job]) safely(ctx context.Context, jobs []Job) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = reason.Failure.Because("panic: %v\n%s", fault, debug.Stack())
		}
	}()
	return b.do(ctx, jobs)
}

func (b *batcher[Job]) gather(first queued[Job]) []queued[Job] {
	batch := []queued[Job]{first}
	for len(batch) < b.limit {
		select {
		case next := <-b.queue:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}
