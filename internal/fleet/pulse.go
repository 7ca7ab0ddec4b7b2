package fleet

import (
	"context"
	"sync"
	"time"
)

// pulseGap keeps a busy fleet from making every open page redraw at each report.
const pulseGap = 250 * time.Millisecond

// pulse turns a stream of changes into a few broadcasts a second, the last of them after the last change.
type pulse struct {
	due chan struct{}

	mu     sync.Mutex
	coming chan struct{}
}

func newPulse() *pulse { return &pulse{due: make(chan struct{}, 1), coming: make(chan struct{})} }

func (p *pulse) beat() { nudge(p.due) }

func (p *pulse) next() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.coming
}

func (p *pulse) run(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-p.due:
		}
		p.mu.Lock()
		close(p.coming)
		p.coming = make(chan struct{})
		p.mu.Unlock()
		select {
		case <-ctx.Done():
		case <-time.After(pulseGap):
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
