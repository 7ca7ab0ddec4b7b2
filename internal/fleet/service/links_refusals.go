package service

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/statement"
)

const (
	// Each replica records so many refusals of each kind of sender at once, and one more in each interval.
	refusalBurst    = 20
	refusalInterval = 15 * time.Minute
	// maxRefusalsKept bounds those that it remembers having recorded.
	maxRefusalsKept = 1024
)

// refusal is a device's request that got nowhere.
type refusal struct {
	device statement.DeviceID
	cause  string
	sender sender
}

// sender is who can have sent it.
type sender int

const (
	anySender sender = iota
	// genuineSender has a token or a certificate that is the fleet's own, though it is not valid.
	genuineSender
	enrolledSender
)

func senderOf(isGenuine bool) sender {
	if isGenuine {
		return genuineSender
	}
	return anySender
}

// refusalLimiter bounds what refusals can write. Each kind of sender has an allowance of its own, so that it hides no other.
type refusalLimiter struct {
	mu         sync.Mutex
	recorded   map[refusal]bool
	allowances map[sender]*rate.Limiter
}

func newRefusalLimiter() *refusalLimiter {
	allowance := func() *rate.Limiter { return rate.NewLimiter(rate.Every(refusalInterval), refusalBurst) }
	return &refusalLimiter{recorded: map[refusal]bool{}, allowances: map[sender]*rate.Limiter{anySender: allowance(), genuineSender: allowance(), enrolledSender: allowance()}}
}

func (l *refusalLimiter) isNews(r refusal, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recorded[r] || !l.allowances[r.sender].AllowN(now, 1) {
		return false
	}
	if len(l.recorded) >= maxRefusalsKept {
		clear(l.recorded)
	}
	l.recorded[r] = true
	return true
}

// NoteRefusal puts into the device's timeline why its check-in was refused, or it would only seem to be offline.
func (l Link) NoteRefusal(ctx context.Context, from netip.Addr, cause error) {
	l.recordRefusal(ctx, "a check-in", from, refusal{l.id, cause.Error(), enrolledSender})
}

// recordRefusal lets operators see why a device does not get in. It adds no device to the fleet.
func (s *core) recordRefusal(ctx context.Context, what string, from netip.Addr, r refusal) {
	if !s.refusals.isNews(r, s.now()) {
		return
	}
	const action, text = "device.refuse", "%s from %s was refused: %s"
	err := s.saveReport(ctx, &reportJob{r.device, func(c *change) error {
		if record := c.records[r.device]; record == nil {
			c.auditAs(rollout.ByPolicy, action, string(r.device), text, what, from, r.cause)
		} else if record.NoteRefusal(r.cause) {
			c.noteAs(rollout.ByPolicy, record, action, text, what, from, r.cause)
		}
		return nil
	}})
	if err != nil {
		s.options.Logger.Warn("cannot record a refusal", "device", r.device, "error", err)
	}
}
