// Package download is the device's bundle cache. It brings a bundle from a path
// or a URL, resumes after outages and restarts, and hands out only a file that
// has the wanted size and digest and is on the disk for good.
//
// The cache holds DIGEST.raucb for a whole bundle and DIGEST.part for the start
// of one, and DIGEST.castr as a link to the chunks of a casync bundle. It touches
// no other file there, and one process at a time may use it.
package download

import (
	"context"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"pawl/internal/device/usage"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

const (
	completeSuffix = ".raucb"
	partialSuffix  = ".part"
)

// Request names a bundle and where to get it.
type Request struct {
	SHA256 digest.SHA256
	Size   int64
	// Location is an absolute path, or a file, http or https URL.
	Location string
	// Retry changes with each of an operator's retries, which allows one more download.
	Retry string
	// BudgetWaived lets it pass the budget.
	BudgetWaived bool
	// Chunked is set once the bundle is known to be a casync bundle.
	Chunked bool

	// streamed asks only for leave to stream it.
	streamed bool
}

// State is how a request stands. It is empty while the bundle is on its way.
type State struct {
	// Path is set once the bundle is verified and durable.
	Path string
	// Problem is why it is not advancing. One fault keeps one text.
	Problem *reason.Reason
	// Stopped means that it has come in vain, and comes again late or never unless an operator retries it.
	Stopped bool
	// NoChunks is why RAUC would find no store beside Path, if the request is Chunked.
	NoChunks *reason.Reason
}

// Options configure a Cache. Dir, Usage and Now are required.
type Options struct {
	Dir string
	// Transport defaults to one that takes its proxies from the environment.
	Transport http.RoundTripper
	// Authorize gives the headers that a URL's origin is owed, if any. It is
	// asked again for every redirect.
	Authorize func(*url.URL) http.Header
	// BytesPerSecond limits downloads, but not copies of local files.
	BytesPerSecond int64
	// KeepFreeBytes is the room that a bundle must leave on its partition.
	KeepFreeBytes int64
	// Budget limits downloads and streams, but not copies of local files.
	Budget usage.Budget
	Usage  UsageStore
	Now    func() (clock.Instant, error)
	// OnChange is called when the wanted bundle's State changes. It must not block.
	OnChange func()
}

// Cache fetches one bundle at a time. It is safe for concurrent use.
type Cache struct {
	options   Options
	client    *http.Client
	freeBytes func(dir string) (int64, error)
	root      fs.FS
	workers   sync.WaitGroup

	mu      sync.Mutex
	current *transfer
	// verified remembers the files whose content this process has hashed.
	verified map[digest.SHA256]fs.FileInfo
	closed   bool

	// disk is held for each change to the directory; see transfer.modify.
	disk sync.Mutex
	// spares are the files that give way when room is needed, oldest first. disk guards them and their timer.
	spares     []fs.FileInfo
	spareTimer *time.Timer

	meter meter
}

// New makes a cache. It touches nothing until a bundle is wanted.
func New(options Options) *Cache {
	if options.OnChange == nil {
		options.OnChange = func() {}
	}
	if dir, err := filepath.Abs(options.Dir); err == nil {
		options.Dir = dir // RAUC has another working directory.
	}
	c := &Cache{options: options, client: newClient(options), freeBytes: freeBytes, root: os.DirFS("/"), verified: map[digest.SHA256]fs.FileInfo{}}
	c.meter.options = &c.options
	return c
}

// Want says how the request stands, and never waits. The work goes on in the
// background until another request, Keep or Stop ends it. It outlasts any outage, but
// keeps to the budget, and spends no more than twice a bundle's size on one location.
func (c *Cache) Want(request Request) State {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && c.current.Request != request {
		c.stopCurrent()
	}
	switch {
	case !request.SHA256.Valid() || request.Size <= 0:
		return State{Problem: reason.Failure.Because("no bundle has the digest %.80q and a size of %d bytes", request.SHA256, request.Size)}
	case !request.streamed && c.hasVerified(request):
		state := State{Path: c.path(request.SHA256, completeSuffix)}
		if request.Chunked {
			state.NoChunks = c.linkChunks(request)
		}
		return state
	case c.current == nil && !c.closed:
		ctx, stop := context.WithCancel(context.Background())
		c.disk.Lock()
		c.spares = slices.DeleteFunc(c.spares, func(spare fs.FileInfo) bool { return bundleOf(spare.Name()) == request.SHA256 })
		c.disk.Unlock()
		// A refusal that has outlasted a reboot is told at once, so that the hold does not come and go.
		started := &transfer{Request: request, cache: c, stop: stop, sourceID: request.id(), state: stateAfter(c.refusal(request))}
		c.current = started
		c.workers.Go(func() { started.run(ctx) })
	}
	if c.current == nil {
		return State{}
	}
	return c.current.state
}

// hasVerified reports whether the file that was verified is still the one in place.
func (c *Cache) hasVerified(request Request) bool {
	verified, known := c.verified[request.SHA256]
	if !known || verified.Size() != request.Size {
		return false
	}
	now, err := os.Stat(c.path(request.SHA256, completeSuffix))
	return err == nil && unchanged(verified, now)
}

func unchanged(before, now fs.FileInfo) bool {
	return os.SameFile(before, now) && before.Size() == now.Size() && before.ModTime().Equal(now.ModTime())
}

func (c *Cache) stopCurrent() {
	if c.current != nil {
		c.current.stop()
		c.current = nil
	}
}

// Stop stops the transfer. What has arrived stays, and the next Want goes on from there.
func (c *Cache) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stopCurrent()
}

// Close stops the transfer. What has arrived stays, for the next process.
func (c *Cache) Close() {
	c.mu.Lock()
	c.closed = true
	c.stopCurrent()
	c.mu.Unlock()
	c.workers.Wait()
	c.disk.Lock()
	defer c.disk.Unlock()
	if c.spares = nil; c.spareTimer != nil {
		c.spareTimer.Stop()
	}
}

func (c *Cache) path(d digest.SHA256, suffix string) string {
	return filepath.Join(c.options.Dir, string(d)+suffix)
}

// report publishes a transfer's problem, or that it has none any more.
func (c *Cache) report(from *transfer, problem error) {
	state := stateAfter(problem)
	c.mu.Lock()
	changed := c.current == from && (!reason.Equal(from.state.Problem, state.Problem) || from.state.Stopped != state.Stopped)
	from.state = state
	c.mu.Unlock()
	if changed {
		c.options.OnChange()
	}
}

func stateAfter(problem error) State {
	if problem == nil {
		return State{}
	}
	return State{Problem: reason.Of(problem), Stopped: isStop(problem)}
}

// finish publishes a verified file, or with none that a stream is admitted.
func (c *Cache) finish(from *transfer, file fs.FileInfo) {
	c.mu.Lock()
	changed := c.current == from
	if changed {
		if file != nil {
			c.verified[from.SHA256] = file
		}
		c.stopCurrent()
	}
	c.mu.Unlock()
	if changed {
		c.options.OnChange()
	}
}

// Received tells another process how many bytes of a bundle the cache has.
func Received(dir string, d digest.SHA256) int64 {
	if !d.Valid() {
		return 0
	}
	// In this order, a rename between the two looks is not missed.
	for _, suffix := range []string{partialSuffix, completeSuffix} {
		if info, err := os.Stat(filepath.Join(dir, string(d)+suffix)); err == nil {
			return info.Size()
		}
	}
	return 0
}
