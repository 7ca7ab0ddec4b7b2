package download

import (
	"bytes"
	"context"
	"io"
	"log"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"pawl/internal/device/usage"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

const (
	bundleURL   = "http://bundles.test/update.raucb"
	bundleBytes = 1 << 20
	half        = bundleBytes / 2
	day         = 24 * time.Hour
)

func noise(seed byte, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(content) // It never fails.
	return content
}

var (
	bundle      = noise(1, bundleBytes)
	otherBundle = noise(2, bundleBytes)
	wanted      = requestFor(bundle, bundleURL)
)

func requestFor(content []byte, location string) Request {
	return Request{SHA256: digest.Of(content), Size: int64(len(content)), Location: location}
}

// world is a cache on a real disk and a real HTTP server, joined by pipes and
// running on a fake clock, so that an outage of days takes no time.
type world struct {
	*testing.T
	options Options
	cache   *Cache
	free    atomic.Int64
	changes atomic.Int64
	// sent counts the bytes that crossed the link to the device.
	sent atomic.Int64

	// usage is the SIMULATED record, which outlasts a restart.
	usage usageStore
	// The device's boot, and whether its clock is trusted.
	boots    int
	bootedAt time.Time
	trusted  bool

	mu       sync.Mutex
	handler  http.HandlerFunc
	requests []*http.Request
}

type usageStore struct {
	saved usage.Record
	saves int
	// off makes it take no write, as after a power cut.
	off atomic.Bool
}

func (s *usageStore) ReadUsage(context.Context) (usage.Record, error) { return *s.saved.Clone(), nil }

func (s *usageStore) SaveUsage(_ context.Context, record *usage.Record) error {
	if !s.off.Load() {
		s.saved, s.saves = *record.Clone(), s.saves+1
	}
	return nil
}

func (w *world) now() (clock.Instant, error) {
	return clock.Instant{Boot: clock.BootID(strconv.Itoa(w.boots)), UptimeMillis: time.Since(w.bootedAt).Milliseconds(), Wall: time.Now(), Trusted: w.trusted}, nil
}

// cutPower ends the cache with no chance to save its count, and boots again.
func (w *world) cutPower() {
	w.usage.off.Store(true)
	w.cache.Close()
	w.usage.off.Store(false)
	w.boots, w.bootedAt = w.boots+1, time.Now()
	w.restart()
}

func inWorld(t *testing.T, test func(*world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, handler: serving(bundle), bootedAt: time.Now()}
		w.free.Store(1 << 40)
		link := &pipes{accepted: make(chan net.Conn), closed: make(chan struct{})}
		server := &http.Server{Handler: w, ErrorLog: log.New(io.Discard, "", 0)}
		go func() { _ = server.Serve(link) }() // It ends with Close.
		w.options = Options{Dir: t.TempDir() + "/cache", Usage: &w.usage, Now: w.now, OnChange: func() { w.changes.Add(1) }, Transport: &http.Transport{
			DialContext: func(context.Context, string, string) (net.Conn, error) { return w.dial(link) },
		}}
		w.restart()
		defer func() { w.cache.Close(); _ = server.Close() }()
		test(w)
	})
}

// restart replaces the cache, as a new process with the present options would.
func (w *world) restart() {
	if w.cache != nil {
		w.cache.Close()
	}
	w.cache = New(w.options)
	w.cache.freeBytes = func(string) (int64, error) { return w.free.Load(), nil }
}

// serve replaces the server's behaviour. Nil takes the link down.
func (w *world) serve(handler http.HandlerFunc) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.handler = handler
}

func (w *world) dial(link *pipes) (net.Conn, error) {
	w.mu.Lock()
	down := w.handler == nil
	w.mu.Unlock()
	if down {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ENETUNREACH}
	}
	device, server := net.Pipe()
	link.accepted <- server
	return counted{device, &w.sent}, nil
}

func (w *world) ServeHTTP(out http.ResponseWriter, request *http.Request) {
	w.mu.Lock()
	handler := w.handler
	w.requests = append(w.requests, request)
	w.mu.Unlock()
	if handler == nil {
		panic(http.ErrAbortHandler)
	}
	handler(out, request)
}

// asked lists a header of every request so far.
func (w *world) asked(header string) (values []string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, request := range w.requests {
		values = append(values, request.Header.Get(header))
	}
	return values
}

func (w *world) expectRanges(want ...string) {
	w.Helper()
	if got := w.asked("Range"); !slices.Equal(got, want) {
		w.Errorf("the requests had the ranges %q, want %q", got, want)
	}
}

// after wants the request for a time, and says how it stands then.
func (w *world) after(passing time.Duration, request Request) State {
	w.cache.Want(request)
	time.Sleep(passing)
	synctest.Wait()
	return w.cache.Want(request)
}

func (w *world) expectBundle(within time.Duration, request Request) {
	w.Helper()
	state := w.after(within, request)
	content, err := os.ReadFile(state.Path)
	if state.Problem != nil || err != nil || digest.Of(content) != request.SHA256 {
		w.Fatalf("after %v the problem is %v, and the file %q has %d bytes", within, state.Problem, state.Path, len(content))
	}
}

func (w *world) expectProblem(passing time.Duration, request Request, code reason.Code, text string) {
	w.Helper()
	state := w.after(passing, request)
	if state.Path != "" || state.Problem == nil || state.Problem.Code != code || !strings.Contains(state.Problem.Text, text) {
		w.Fatalf("after %v the path is %q and the problem %#v; want %s with %q", passing, state.Path, state.Problem, code, text)
	}
}

func (w *world) expectReceived(request Request, want int64) {
	w.Helper()
	if got := Received(w.options.Dir, request.SHA256); got != want {
		w.Errorf("the cache has %d bytes, want %d", got, want)
	}
}

func (w *world) expectFiles(want ...string) {
	w.Helper()
	entries, _ := os.ReadDir(w.options.Dir) // No directory has no files.
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if slices.Sort(want); !slices.Equal(got, want) {
		w.Errorf("the cache holds %q, want %q", got, want)
	}
}

// leave puts a file into the cache, as an earlier process might have.
func (w *world) leave(name string, content []byte) {
	w.Helper()
	rigtest.Must(w, os.MkdirAll(w.options.Dir, 0o700))
	rigtest.Must(w, os.WriteFile(w.options.Dir+"/"+name, content, 0o600))
}

func partName(request Request) string  { return string(request.SHA256) + partialSuffix }
func wholeName(request Request) string { return string(request.SHA256) + completeSuffix }

// serving is a well-behaved server.
func serving(content []byte) http.HandlerFunc {
	return func(out http.ResponseWriter, request *http.Request) {
		out.Header().Set("Content-Type", "application/octet-stream")
		http.ServeContent(out, request, "", time.Time{}, bytes.NewReader(content))
	}
}

// halfThen sends the head and the first half of the bundle, and then misbehaves.
func halfThen(misbehave func(*http.Request)) http.HandlerFunc {
	return func(out http.ResponseWriter, request *http.Request) {
		out.Header().Set("Content-Length", strconv.Itoa(bundleBytes))
		_, _ = out.Write(bundle[:half])
		_ = http.NewResponseController(out).Flush()
		misbehave(request)
	}
}

func breakOff(*http.Request)     { panic(http.ErrAbortHandler) }
func hang(request *http.Request) { <-request.Context().Done() }

// unmeasured sends a body without saying how long it is.
func unmeasured(contentType string, body []byte) http.HandlerFunc {
	return func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", contentType)
		_ = http.NewResponseController(out).Flush()
		_, _ = out.Write(body)
	}
}

type pipes struct {
	accepted chan net.Conn
	closed   chan struct{}
}

func (p *pipes) Addr() net.Addr { return &net.UnixAddr{} }
func (p *pipes) Close() error   { close(p.closed); return nil }

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

type counted struct {
	net.Conn
	bytes *atomic.Int64
}

func (c counted) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	c.bytes.Add(int64(n))
	return n, err
}
