package sysclock

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pawl/internal/platform/clock"
)

const unknown = 16_000_000

var (
	unset = unix.Timex{Status: unix.STA_UNSYNC, Maxerror: unknown, Esterror: unknown}
	noon  = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)
)

// at is a moment of a boot that began at noon, on a clock that has jumped so far.
func at(boot clock.BootID, uptime, jump time.Duration) clock.Instant {
	return clock.Instant{Boot: boot, UptimeMillis: uptime.Milliseconds(), Wall: noon.Add(uptime + jump)}
}

func TestSignsInTheKernel(t *testing.T) {
	const looping = unix.STA_PLL | unix.STA_UNSYNC
	for name, c := range map[string]struct {
		status *unix.Timex
		want   bool
	}{
		"no daemon":                 {&unset, false},
		"no answer":                 {nil, false},
		"chrony":                    {&unix.Timex{Status: unix.STA_UNSYNC, Maxerror: 9000, Esterror: 300}, true},
		"a daemon offline for days": {&unix.Timex{Status: looping, Maxerror: unknown, Esterror: 300}, true},
		"BusyBox":                   {&unix.Timex{Status: looping, Offset: -420, Maxerror: unknown, Esterror: unknown}, true},
		"ntpd with no server yet":   {&unix.Timex{Status: looping, Maxerror: unknown, Esterror: unknown}, false},
		"an older ntpd likewise":    {&unix.Timex{Status: unix.STA_PLL, Maxerror: 5016, Esterror: 16}, false},
	} {
		if got := trusted(at("a", time.Hour, 0), c.status, t.TempDir()); got != c.want {
			t.Errorf("%s: trusted is %v", name, got)
		}
	}
}

func TestTrustLastsForTheBootUnlessTheClockJumps(t *testing.T) {
	run := t.TempDir()
	trusted(at("a", time.Hour, 0), &unix.Timex{Maxerror: 9000, Esterror: unknown}, run)
	for name, c := range map[string]struct {
		now  clock.Instant
		want bool
	}{
		"a month offline": {at("a", 720*time.Hour, 0), true},
		"a leap second":   {at("a", 2*time.Hour, -time.Second), true},
		"a jump back":     {at("a", 2*time.Hour, -time.Hour), false},
		"a jump ahead":    {at("a", 2*time.Hour, time.Hour), false},
		"another boot":    {at("b", 2*time.Hour, 0), false},
	} {
		if got := trusted(c.now, &unset, run); got != c.want {
			t.Errorf("%s: trusted is %v", name, got)
		}
	}
}

func TestAFileTouchedInThisBootIsASign(t *testing.T) {
	for _, name := range signFiles {
		run := t.TempDir()
		path := filepath.Join(run, name)
		if err := os.MkdirAll(path, 0o755); err != nil {
			t.Fatal(err)
		}
		for touched, want := range map[time.Duration]bool{time.Minute: true, -time.Minute: false, 2 * time.Hour: false} {
			if err := os.Chtimes(path, time.Time{}, noon.Add(touched)); err != nil {
				t.Fatal(err)
			}
			if got := trusted(at("a", time.Hour, 0), &unset, run); got != want {
				t.Errorf("%s, touched %v into the boot: trusted is %v", name, touched, got)
			}
		}
	}
}
