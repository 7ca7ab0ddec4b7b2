//go:build bench

package data_test

import (
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"pawl/internal/wire/longpoll"
	"pawl/test/rig/rigtest"
)

// closed is longer than the agent keeps a connection that it has no use for.
const closed = 12 * time.Second

func TestLongPoll(t *testing.T) {
	t.Parallel()
	for _, how := range []setup{ownTLS, behindNginx} {
		t.Run(string(how), func(t *testing.T) {
			t.Parallel()
			s := newSite(t, how, "")
			s.measureLongPoll()
			s.measureCancel()
		})
	}
}

// measureLongPoll takes the first poll that is longer than a minute. The later ones differ only in the digits of their wait.
func (s *site) measureLongPoll() {
	const targetMB = 0.25
	s.during(func() {}, closed)
	first, _ := s.nextExchange(2 * time.Second)
	second, keepAlives := s.nextExchange(2 * time.Second)
	lasted, steady := second.at.Sub(first.at), longpoll.Shortest(longpoll.Longest)
	megabytes := perDay(second.bytes, steady) + perDay(keepAlives, lasted)
	record(s.T, result{
		"Pawl, long poll, " + string(s.setup), fmt.Sprintf("%d a poll, %d in its %.0f s of waiting", second.bytes, keepAlives, lasted.Seconds()),
		fmt.Sprintf("%.3f MB at %v", megabytes, steady), fmt.Sprintf("at most %.2f MB", targetMB), megabytes <= targetMB && lasted > longpoll.First,
	})
}

func (s *site) measureCancel() {
	const target = 2 * time.Second
	desires := func(action string) func() bool {
		return func() bool {
			return strings.Contains(run(s.T, s.onDevice("status", "--json")), fmt.Sprintf(`"action": %q`, action))
		}
	}
	sum := strings.Repeat("a", 64)
	s.operate("bundle", "register", "https://"+address+"/none.raucb", "--sha256", sum, "--size", "8192", "--version", "2.0")
	s.operate("campaign", "create", "next", "--bundle", sum, "--selector", "all", "--approval")
	rigtest.Eventually(s.T, "the intent", desires("install"))
	s.during(func() {}, time.Second)
	began := time.Now()
	s.operate("campaign", "cancel", "next")
	rigtest.Eventually(s.T, "the tombstone", desires("none"))
	took := time.Since(began)
	record(s.T, result{"Pawl, long poll, " + string(s.setup) + ": a cancel", fmt.Sprintf("saved after %.2f s", took.Seconds()), "", fmt.Sprint("within ", target), took <= target})
}

func TestTimedPoll(t *testing.T) {
	t.Parallel()
	for _, how := range []setup{ownTLS, clientCertificate, behindNginx} {
		t.Run(string(how), func(t *testing.T) {
			t.Parallel()
			newSite(t, how, `poll_interval = "6h"`).measureTimedPoll()
		})
	}
}

// measureTimedPoll asks the agent to poll now. Each poll is counted until its connection has closed.
func (s *site) measureTimedPoll() {
	const interval = 6 * time.Hour
	poll := func() int { return s.during(func() { run(s.T, s.onDevice("check-in")) }, closed) }
	s.during(func() {}, closed)
	// On a busy machine TCP sends some packets twice, so the least of three counts.
	resumed, full := math.MaxInt, math.MaxInt
	for range 3 {
		s.stopServer()
		s.startServer()
		resumed = min(resumed, poll())
		now := time.Now()
		rigtest.Must(s.T, os.Chtimes(s.root, now, now)) // The agent then forgets its session.
		full = min(full, poll())
	}
	certificates := s.chainBytes
	if s.setup == clientCertificate {
		certificates *= 2
	}
	// A ticket takes their place.
	const ticketBytes = 300
	saving := certificates - ticketBytes
	record(s.T, result{
		"Pawl, timed poll after a restart of the server, " + string(s.setup), fmt.Sprintf("%d resumed, %d in full", resumed, full),
		fmt.Sprintf("%.3f MB at %v", perDay(resumed, interval), interval), fmt.Sprintf("less by %d", saving), resumed <= full-saving,
	})
}
