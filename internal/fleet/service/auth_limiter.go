package service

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
	// maxSuspects bounds the addresses that the limiter remembers.
	maxSuspects = 1 << 16
)

// authLimiter bounds guessing. An IPv6 network counts as one address.
type authLimiter struct {
	mu       sync.Mutex
	suspects map[netip.Prefix]*rate.Limiter
}

func newAuthLimiter() *authLimiter { return &authLimiter{suspects: map[netip.Prefix]*rate.Limiter{}} }

func network(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	prefix, _ := address.Prefix(min(address.BitLen(), 64)) // The length is in range.
	return prefix
}

func (l *authLimiter) admit(from netip.Addr) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if allowance := l.suspects[network(from)]; allowance != nil && allowance.Tokens() < 1 {
		return reason.TooManyAttempts.Because("too many unknown tokens came from this address")
	}
	return nil
}

func (l *authLimiter) fail(from netip.Addr) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.suspects[network(from)] == nil {
		for other := range l.suspects {
			if len(l.suspects) < maxSuspects {
				break
			}
			delete(l.suspects, other)
		}
		l.suspects[network(from)] = rate.NewLimiter(rate.Every(time.Minute/wrongTokens), wrongTokens)
	}
	l.suspects[network(from)].Allow()
}
