package api

import (
	"math/rand/v2"
	"sync"
	"time"

	"pawl/internal/wire/longpoll"
)

// proxyWait keeps devices from finding the limit of the fleet's own proxy each by itself. A proxy takes every
// time-out for a fault of the server, and nginx then sends it nothing for ten seconds. So only one poll at a
// time may wait longer than any has before, and after a cut none does for a while.
type proxyWait struct {
	mu     sync.Mutex
	path   longpoll.Path
	trying bool
}

// grant says how long a poll may wait. If it is a trial, endTrial must follow.
func (p *proxyWait) grant(asked time.Duration, now time.Time) (wait time.Duration, isTrial bool) {
	if asked <= longpoll.First {
		return asked, false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.path = p.path.At(now)
	safe, wanted := max(p.path.Proven(), longpoll.First), min(asked, p.path.Ceiling())
	if p.trying || wanted <= safe {
		return min(asked, safe), false
	}
	p.trying = true
	return wanted, true
}

func (p *proxyWait) endTrial(took time.Duration, hungUp bool, now time.Time) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch p.trying = false; {
	case !hungUp:
		p.path.Passed(took.Truncate(time.Second))
	case took > max(p.path.Proven(), longpoll.First):
		// Replicas that started together must not all be cut together again.
		p.path.Cut(took, now.Add(rand.N(longpoll.Longest)))
	}
}
