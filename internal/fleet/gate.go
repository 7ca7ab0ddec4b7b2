package fleet

import (
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"pawl/internal/wire/reason"
)

const (
	// An address may present so many unknown tokens at once, and as many again each minute.
	wrongTokens = 10
	// maxSuspects bounds the addresses that a gate remembers.
	maxSuspects = 1 << 16
)

// gate bounds guessing. An IPv6 network counts as one address.
type gate struct {
	mu       sync.Mutex
	suspects map[netip.Prefix]*rate.Limiter
}

func newGate() *gate { return &gate{suspects: map[netip.Prefix]*rate.Limiter{}} }

func network(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64)) // The length is in range.
	return prefix
}

func (g *gate) admit(from netip.Addr) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if allowance := g.suspects[network(from)]; allowance != nil && allowance.Tokens() < 1 {
		return reason.TooManyAttempts.Because("too many unknown tokens came from this address")
	}
	return nil
}

func (g *gate) fail(from netip.Addr) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.suspects[network(from)] == nil {
		for other := range g.suspects {
			if len(g.suspects) < maxSuspects {
				break
			}
			delete(g.suspects, other)
		}
		g.suspects[network(from)] = rate.NewLimiter(rate.Every(time.Minute/wrongTokens), wrongTokens)
	}
	g.suspects[network(from)].Allow()
}
