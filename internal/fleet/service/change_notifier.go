package service

import (
	"context"
	"sync"
	"time"
)

// notifyGap keeps a busy fleet from making every open page redraw at each report.
const notifyGap = 250 * time.Millisecond

// changeNotifier turns a stream of changes into a few broadcasts a second, the last of them after the last change.
type changeNotifier struct {
	due chan struct{}

	mu     sync.Mutex
	coming chan struct{}
}

func newChangeNotifier() *changeNotifier {
	return &changeNotifier{due: make(chan struct{}, 1), coming: make(chan struct{})}
}

func (n *changeNotifier) notify() { nudge(n.due) }

func (n *changeNotifier) next() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.coming
}

func (n *changeNotifier) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-n.due:
		}
		n.mu.Lock()
		close(n.coming)
		n.coming = make(chan struct{})
		n.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-time.After(notifyGap):
		}
	}
}

// nudge leaves one signal in a channel with room for one.
func nudge(signal chan<- struct{}) {
	select {
	case signal <- struct{}{}:
	default:
	}
}
