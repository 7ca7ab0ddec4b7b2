package service

import (
	"net/netip"
	"time"
)

// admit and fail are for a caller that does not use judge. They shut out the whole address.

func (l *authLimiter) admit(from netip.Addr) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if left := l.failures[guesser{network: network(from)}]; left != nil && left.Tokens() < 1 {
		return errTooManyAttempts
	}
	return nil
}

func (l *authLimiter) fail(from netip.Addr) { _ = l.judge(attempt{from: from}, time.Now()) }
