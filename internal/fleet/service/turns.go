package service

import (
	"context"
	"slices"
	"sync"
)

// priority says who writes first.
type priority int

const (
	// forJobs is for one batch of a long job, and for upkeep.
	forJobs priority = iota
	// forDevices is for a batch of reports, any of which may halt a campaign.
	forDevices
	// forOperators is for one short act, such as a pause.
	forOperators
)

type priorityKey struct{}

func withPriority(ctx context.Context, p priority) context.Context {
	return context.WithValue(ctx, priorityKey{}, p)
}

func priorityOf(ctx context.Context) priority {
	if p, given := ctx.Value(priorityKey{}).(priority); given {
		return p
	}
	return forJobs
}

// maxOvertakes is how many writers in a row may go ahead of the one that has waited longest.
const maxOvertakes = 8

// turns lets one writer in at a time. Unlike a mutex it hands the turn to
// one that waits, so that a loop of batches cannot take it back at once.
type turns struct {
	mu        sync.Mutex
	taken     bool
	waiting   []*waiter
	overtakes int
}

type waiter struct {
	priority priority
	called   chan struct{}
}

// take waits for the turn. Unless it fails, pass must follow.
func (t *turns) take(ctx context.Context) error {
	t.mu.Lock()
	if !t.taken {
		t.taken = true
		t.mu.Unlock()
		return nil
	}
	me := &waiter{priorityOf(ctx), make(chan struct{})}
	t.waiting = append(t.waiting, me)
	t.mu.Unlock()
	select {
	case <-me.called:
		return nil
	case <-ctx.Done():
		if !t.leave(me) {
			t.pass()
		}
		return ctx.Err()
	}
}

// leave reports false if the waiter has been given the turn meanwhile.
func (t *turns) leave(me *waiter) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.Index(t.waiting, me)
	if i >= 0 {
		t.waiting = slices.Delete(t.waiting, i, i+1)
	}
	return i >= 0
}

func (t *turns) pass() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.taken = len(t.waiting) > 0; !t.taken {
		return
	}
	next := 0
	for i, each := range t.waiting {
		if t.overtakes < maxOvertakes && each.priority > t.waiting[next].priority {
			next = i
		}
	}
	if t.overtakes++; next == 0 {
		t.overtakes = 0
	}
	close(t.waiting[next].called)
	t.waiting = slices.Delete(t.waiting, next, next+1)
}
