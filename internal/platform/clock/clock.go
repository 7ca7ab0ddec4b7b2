// Package clock tells elapsed time on a device that may have no calendar.
//
// Uptime is dependable within one boot. Wall time is dependable only when
// something vouches for it. An Instant carries both, so that the time between
// two of them is either proven or known to be unknown.
package clock

import "time"

// BootID identifies one boot of the device.
type BootID string

// Instant is a moment as the device can know it.
type Instant struct {
	Boot BootID `json:"boot"`
	// UptimeMillis is CLOCK_BOOTTIME, which goes on through suspend.
	UptimeMillis int64 `json:"uptime_ms"`
	// Wall is what the system clock said, true or not.
	Wall    time.Time `json:"wall"`
	Trusted bool      `json:"trusted,omitzero"`
}

// Uptime is the time since the boot.
func (i Instant) Uptime() time.Duration {
	return time.Duration(i.UptimeMillis) * time.Millisecond
}

// Since returns the time from earlier to i, if it can be proven: within one
// boot, or between two trusted wall times that are in order.
func (i Instant) Since(earlier Instant) (elapsed time.Duration, proven bool) {
	switch {
	case i.Boot == earlier.Boot:
		elapsed = i.Uptime() - earlier.Uptime()
	case i.Trusted && earlier.Trusted:
		elapsed = i.Wall.Sub(earlier.Wall)
	default:
		return 0, false
	}
	return max(elapsed, 0), elapsed >= 0
}

// AtLeastSince returns a lower bound on the time from earlier to i. A moment
// in another boot lies at least this boot's uptime back.
func (i Instant) AtLeastSince(earlier Instant) time.Duration {
	elapsed, _ := i.Since(earlier)
	if i.Boot != earlier.Boot {
		return max(elapsed, i.Uptime())
	}
	return elapsed
}
