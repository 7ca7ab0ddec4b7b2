package uplink_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/config"
	"pawl/internal/platform/clock/sysclock"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

// obstacles are what lies between a device and its fleet. Zero is none.
type obstacles struct {
	// cutAfter is when a proxy gives up, with cutStatus or else a reset.
	cutAfter  time.Duration
	cutStatus int
	// forgetAfter is how long a NAT remembers a quiet connection. A relay does not count keep-alives.
	forgetAfter time.Duration
	relay       bool
	// down is an outage in which nothing is answered.
	down bool
	// nextPoll is what the fleet asks of a timed poll.
	nextPoll string
}

// tally is what has happened on a path.
type tally struct {
	checkIns, reports, keepAlives, broken int
	// overdue counts the check-ins that came later than the device had announced, by more than the fleet allows.
	overdue int
	// failures counts the changes to a failing link, each of which the agent would log and save.
	failures int
	// interval is the last that was announced.
	interval time.Duration
}

// path is a SIMULATED network and fleet, on the clock of package synctest. The device's uplink is real.
type path struct {
	link *uplink.Uplink

	mu sync.Mutex
	obstacles
	tally
	lastSeen time.Time
	attempts []protocol.Attempt
	// cancelled is closed when there is a statement for the device, and heard when it has that.
	cancelled, heard chan struct{}
}

type pathDevice struct {
	idleDevice
	*path
}

func (d pathDevice) Status(context.Context) (protocol.Status, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return protocol.Status{Device: "gw-1", Attempts: d.attempts}, nil
}

func (d pathDevice) Submit(context.Context, []byte, string) (reason.Entry, error) {
	close(d.heard)
	return reason.Entry{Decision: reason.Accepted}, nil
}

func startPath(t *testing.T, between obstacles, pollInterval string) *path {
	p := &path{obstacles: between, cancelled: make(chan struct{}), heard: make(chan struct{})}
	var err error
	p.link, err = uplink.New(uplink.Options{
		Config: config.Fleet{URL: "https://fleet.test", PollInterval: pollInterval}, StateDir: t.TempDir(), Device: pathDevice{path: p},
		FS: durable.OS{}, Clock: sysclock.Clock{}, Random: rand.Reader, Transport: p,
		OnChange: func(contact uplink.Contact) {
			if contact.Failure != nil {
				p.change(func() { p.failures++ })
			}
		},
	})
	rigtest.Must(t, err)
	var running sync.WaitGroup
	running.Go(func() { p.link.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return p
}

func (p *path) change(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
}

// during lets time pass, and returns what happened in it.
func (p *path) during(span time.Duration) (seen tally) {
	time.Sleep(span)
	p.change(func() { seen, p.tally = p.tally, tally{interval: p.interval} })
	return seen
}

// cancel returns how long the device took to hear of it.
func (p *path) cancel() time.Duration {
	began := time.Now()
	close(p.cancelled)
	<-p.heard
	return time.Since(began)
}

// socket takes the keep-alive that a request sets.
type socket struct {
	net.Conn
	keepAlive time.Duration
}

func (s *socket) SetKeepAliveConfig(set net.KeepAliveConfig) error {
	if s.keepAlive = set.Idle; !set.Enable {
		s.keepAlive = 0
	}
	return nil
}

func (p *path) RoundTrip(request *http.Request) (*http.Response, error) {
	var in protocol.CheckIn
	if err := json.UnmarshalRead(request.Body, &in); err != nil {
		return nil, err
	}
	ctx, conn := request.Context(), &socket{keepAlive: 15 * time.Second}
	if trace := httptrace.ContextClientTrace(ctx); trace != nil {
		trace.GotConn(httptrace.GotConnInfo{Conn: conn})
	}
	between, began, wait := p.arrive(in), time.Now(), time.Duration(in.Wait)*time.Second
	news := p.cancelled
	if isClosed(p.heard) {
		news = nil
	}
	select {
	case <-news:
	case <-time.After(min(wait, cmp.Or(between.cutAfter, wait))):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	took := time.Since(began)
	quiet := took
	if conn.keepAlive > 0 && !between.relay {
		quiet = min(took, conn.keepAlive)
	}
	lost, cut := between.forgetAfter > 0 && quiet > between.forgetAfter, between.cutAfter > 0 && took >= between.cutAfter
	p.change(func() {
		if lost = lost || p.down; lost || cut {
			p.broken++
		}
		if conn.keepAlive > 0 {
			p.keepAlives += int(took / conn.keepAlive)
		}
	})
	out := httptest.NewRecorder()
	out.Header().Set(protocol.NextPollHeader, between.nextPoll)
	switch {
	case lost:
		<-ctx.Done()
		return nil, ctx.Err()
	case cut && between.cutStatus == 0:
		return nil, syscall.ECONNRESET
	case cut:
		out.WriteHeader(between.cutStatus)
	case isClosed(news):
		fmt.Fprint(out, `{"deliveries":[{"id":"1","statement":"a tombstone"}]}`)
	case in.Report != nil:
		_, _ = io.WriteString(out, "{}")
	default:
		out.WriteHeader(http.StatusNoContent)
	}
	return out.Result(), nil
}

func (p *path) arrive(in protocol.CheckIn) obstacles {
	const allowedLateness = 30 * time.Second
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.checkIns++; !p.lastSeen.IsZero() && time.Since(p.lastSeen) > p.interval+allowedLateness {
		p.overdue++
	}
	if p.lastSeen = time.Now(); in.Report != nil {
		p.reports, p.interval = p.reports+1, time.Duration(in.Report.Interval)*time.Second
	}
	return p.obstacles
}

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
