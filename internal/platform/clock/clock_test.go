package clock_test

import (
	"testing"
	"time"

	"pawl/internal/platform/clock"
)

func TestElapsedTimeIsProvenOrUnknown(t *testing.T) {
	noon := time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
	at := func(boot clock.BootID, uptime, wall time.Duration, trusted bool) clock.Instant {
		return clock.Instant{Boot: boot, UptimeMillis: uptime.Milliseconds(), Wall: noon.Add(wall), Trusted: trusted}
	}
	for name, test := range map[string]struct {
		earlier, later clock.Instant
		proven         bool
		atLeast        time.Duration
	}{
		"one boot ignores a wall clock that jumps": {at("a", time.Second, 0, true), at("a", time.Minute, -time.Hour, true), true, 59 * time.Second},
		"two boots with trusted clocks":            {at("a", time.Hour, 0, true), at("b", time.Minute, 3*time.Hour, true), true, 3 * time.Hour},
		"two boots, first clock untrusted":         {at("a", time.Hour, 0, false), at("b", time.Minute, 3*time.Hour, true), false, time.Minute},
		"two boots, second clock untrusted":        {at("a", time.Hour, 0, true), at("b", time.Minute, 3*time.Hour, false), false, time.Minute},
		"two boots, trusted clock went back":       {at("a", time.Hour, 0, true), at("b", time.Minute, -time.Hour, true), false, time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			elapsed, proven := test.later.Since(test.earlier)
			if proven != test.proven || proven && elapsed != test.atLeast {
				t.Errorf("Since = %v, %v; want %v, %v", elapsed, proven, test.atLeast, test.proven)
			}
			if got := test.later.AtLeastSince(test.earlier); got != test.atLeast {
				t.Errorf("AtLeastSince = %v, want %v", got, test.atLeast)
			}
		})
	}
}
