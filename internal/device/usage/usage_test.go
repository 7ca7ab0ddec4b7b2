package usage_test

import (
	"testing"
	"time"

	"pawl/internal/device/usage"
	"pawl/internal/platform/clock"
)

const day = 24 * time.Hour

var budget = usage.Budget{Bytes: 300, Period: 30 * day}

func at(boot clock.BootID, uptime time.Duration, year, dayOfYear int, trusted bool) clock.Instant {
	return clock.Instant{Boot: boot, UptimeMillis: uptime.Milliseconds(), Wall: time.Date(year, 1, dayOfYear, 0, 0, 0, 0, time.UTC), Trusted: trusted}
}

func TestAWrongClockNeitherFreesNorBlocksTheBudget(t *testing.T) {
	for name, test := range map[string]struct {
		// The first is when 200 bytes came, the last is now, and the record was saved at those between.
		moments []clock.Instant
		wait    time.Duration
	}{
		"a right clock counts the time off":   {[]clock.Instant{at("a", 0, 2027, 1, true), at("b", 0, 2027, 21, true)}, 10 * day},
		"it is set ahead within a boot":       {[]clock.Instant{at("a", 0, 2027, 1, true), at("a", day, 2099, 1, true)}, 29 * day},
		"it is ahead and not trusted":         {[]clock.Instant{at("a", 0, 2027, 1, true), at("b", day, 2099, 1, false)}, 29 * day},
		"it was at 1970":                      {[]clock.Instant{at("a", 0, 1970, 1, false), at("b", day, 2027, 1, true)}, 29 * day},
		"it was at 1970, and was set":         {[]clock.Instant{at("a", 0, 1970, 1, false), at("a", day, 2027, 2, true), at("b", 0, 2027, 21, true)}, 10 * day},
		"it was ahead, so uptime counts":      {[]clock.Instant{at("a", 0, 2099, 1, true), at("b", 20*day, 2027, 1, true), at("c", 10*day, 2027, 11, true)}, 0},
		"it is set late in a boot":            {[]clock.Instant{at("a", 0, 2027, 1, true), at("b", 0, 1970, 1, false), at("b", 0, 2027, 31, true)}, 0},
		"no clock, and uptime is summed once": {[]clock.Instant{at("a", day, 1970, 1, false), at("b", day, 1970, 1, false), at("b", 2*day, 1970, 1, false), at("c", day, 1970, 1, false)}, 27 * day},
	} {
		var record usage.Record
		last := len(test.moments) - 1
		record.Spend(200, "", budget, test.moments[0])
		for _, moment := range test.moments[1:last] {
			record.Age(budget, moment)
		}
		if wait, ever := record.Wait(200, budget, test.moments[last]); wait != test.wait || !ever {
			t.Errorf("%s: the wait is %v, want %v", name, wait, test.wait)
		}
	}
}

func TestThePeriodRollsAndTheRecordStaysSmall(t *testing.T) {
	var record usage.Record
	var now clock.Instant
	for hour := range 24 * 100 {
		now = at("a", time.Duration(hour)*time.Hour, 2027, 1, false)
		record.Spend(1, "", budget, now)
	}
	if used := record.UsedBytes(budget, now); used < 24*30 || used > 24*31 || len(record.Entries) > 34 {
		t.Errorf("%d bytes are used, in %d entries", used, len(record.Entries))
	}
	// 200 may stay, which came within the last 200 hours.
	if wait, _ := record.Wait(100, budget, now); wait < 30*day-200*time.Hour || wait > 31*day-200*time.Hour {
		t.Errorf("100 bytes wait %v", wait)
	}
}
