package service

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"

	"pawl/test/rig/rigtest"
)

// orderOf queues writers behind one that has the turn, and returns the order in which they
// get it. Each is a letter: j for a job's batch, d for devices and o for an operator.
func orderOf(t *testing.T, arrivals string) string {
	var (
		queue   turns
		order   strings.Builder
		writers sync.WaitGroup
	)
	rigtest.Must(t, queue.take(t.Context()))
	for i, letter := range arrivals {
		writers.Go(func() {
			if queue.take(withPriority(t.Context(), priority(strings.IndexRune("jdo", letter)))) == nil {
				order.WriteRune(letter)
				queue.pass()
			}
		})
		rigtest.Eventually(t, "the writer to wait", func() bool {
			queue.mu.Lock()
			defer queue.mu.Unlock()
			return len(queue.waiting) == i+1
		})
	}
	queue.pass()
	writers.Wait()
	return order.String()
}

func TestOperatorsWriteFirstAndNobodyStarves(t *testing.T) {
	for arrivals, want := range map[string]string{
		"jjdo":         "odjj",
		"djooooooooo":  "oooooooodoj",
		"jjoooooooooo": "oooooooojooj",
	} {
		if got := orderOf(t, arrivals); got != want {
			t.Errorf("%s wrote as %s, want %s", arrivals, got, want)
		}
	}
}

func TestAWriterThatGivesUpLeavesTheQueue(t *testing.T) {
	var queue turns
	rigtest.Must(t, queue.take(t.Context()))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	if err := queue.take(gone); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	queue.pass()
	rigtest.Must(t, queue.take(gone))
}
