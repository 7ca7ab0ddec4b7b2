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
	// Each replica records so many refused enrolments at once, and one more in each interval.
	refusalBurst    = 20
	refusalInterval = 15 * time.Minute
	// maxRefusalsKept bounds those that it remembers having recorded.
	maxRefusalsKept = 1024
)

// refusal is an enrolment that got nowhere.
type refusal struct {
	device statement.DeviceID
	cause  string
	// genuine means that its token or certificate is the fleet's own, though it is not valid.
	genuine bool
}

// refusalLimiter bounds what refused enrolments can write. Those that anybody
// could send have an allowance of their own, so that they hide no others.
type refusalLimiter struct {
	mu         sync.Mutex
	recorded   map[refusal]bool
	allowances map[bool]*rate.Limiter
}

func newRefusalLimiter() *refusalLimiter {
	allowance := func() *rate.Limiter { return rate.NewLimiter(rate.Every(refusalInterval), refusalBurst) }
	return &refusalLimiter{recorded: map[refusal]bool{}, allowances: map[bool]*rate.Limiter{false: allowance(), true: allowance()}}
}

func (l *refusalLimiter) isNews(r refusal, now time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.recorded[r] || !l.allowances[r.genuine].AllowN(now, 1) {
		return false
	}
	if len(l.recorded) >= maxRefusalsKept {
		clear(l.recorded)
	}
	l.recorded[r] = true
	return true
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
		s.options.Logger.Warn("cannot record a refused enrolment", "device", r.device, "error", err)
	}
}
