package window_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pawl/internal/device/window"
	"pawl/internal/device/zone"
	"pawl/internal/wire/reason"
)

// Any window that is read opens, in any zone that is read, and the case of its days does not matter.
func FuzzSchedule(f *testing.F) {
	f.Add("Mon-Fri 22:00-04:00", "Europe/Berlin", uint32(1_800_000_000))
	f.Add("sunday, Tue 2:00 - 24:00", "CET-1CEST,M3.5.0,M10.5.0/3", uint32(1_806_190_000))
	f.Add("24:00-00:00", "<+0545>-5:45", uint32(0))
	f.Fuzz(func(t *testing.T, text, zoneName string, seconds uint32) {
		// The others name a file of this machine, or its own zone.
		if name := strings.TrimPrefix(zoneName, ":"); filepath.IsAbs(name) || name == "" || name == "Local" {
			zoneName = "UTC"
		}
		location, err := zone.Read(zoneName)
		if err != nil {
			if location = time.UTC; !reason.Is(err, reason.ZoneUnreadable) {
				t.Fatalf("the zone fails with no reason: %v", err)
			}
		}
		parsed, err := window.Parse(text)
		if err != nil {
			if !strings.Contains(err.Error(), "such as") {
				t.Fatalf("the error gives no example: %v", err)
			}
			return
		}
		now := time.Unix(int64(seconds), 0)
		schedule := window.Schedule{Windows: []window.Window{parsed}, Zone: location}
		opens := schedule.NextOpen(now)
		if opens.Before(now) || !schedule.NextOpen(opens).Equal(opens) {
			t.Fatalf("after %s it opens at %s, and then at %s", now.In(location), opens, schedule.NextOpen(opens))
		}
		schedule.Windows[0], err = window.Parse(" " + strings.ToUpper(text) + "\t")
		if err != nil || !schedule.NextOpen(now).Equal(opens) {
			t.Fatalf("it opens at %s, and in capitals at %s (%v)", opens, schedule.NextOpen(now), err)
		}
	})
}
