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
	"strings"
	"sync"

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
	// Intent is the digest of the intent that asks. Another intent may fetch what this one has given up.
	Intent digest.SHA256
	// Chunked is set once the bundle is known to be a casync bundle.
	Chunked bool
}

// State is how a request stands. It is empty while the bundle is on its way.
type State struct {
	// Path is set once the bundle is verified and durable.
	Path string
	// Problem is why it is not advancing. One fault keeps one text.
	Problem *reason.Reason
	// NoChunks is why RAUC would find no store beside Path, if the request is Chunked.
	NoChunks *reason.Reason
}

// Options configure a Cache. Only Dir is required.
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
	// WasteFile keeps the count of downloads in vain from one process to the next.
	WasteFile string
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

	// disk is held for each change to the directory; see transfer.change.
	disk sync.Mutex
}

// New makes a cache. It touches nothing until a bundle is wanted.
func New(options Options) *Cache {
	if options.OnChange == nil {
		options.OnChange = func() {}
	}
	if dir, err := filepath.Abs(options.Dir); err == nil {
		options.Dir = dir // RAUC has another working directory.
	}
	return &Cache{options: options, client: newClient(options), freeBytes: freeBytes, root: os.DirFS("/"), verified: map[digest.SHA256]fs.FileInfo{}}
}

// Want says how the request stands, and never waits. The work goes on in the
// background until another request, Keep or Stop ends it. It outlasts any outage, but
// fetches a bundle in vain only a few times.
func (c *Cache) Want(request Request) State {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && c.current.Request != request {
		c.stopCurrent()
	}
	switch {
	case !request.SHA256.Valid() || request.Size <= 0:
		return State{Problem: reason.Failure.Because("no bundle has the digest %.80q and a size of %d bytes", request.SHA256, request.Size)}
	case c.hasVerified(request):
		state := State{Path: c.path(request.SHA256, completeSuffix)}
		if request.Chunked {
			state.NoChunks = c.linkChunks(request)
		}
		return state
	case c.current == nil && !c.closed:
		ctx, stop := context.WithCancel(context.Background())
		started := &transfer{Request: request, cache: c, stop: stop}
		c.current = started
		c.workers.Go(func() { started.run(ctx) })
	}
	if c.current == nil {
		return State{}
	}
	return State{Problem: c.current.problem}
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

// Keep stops the transfer of any other bundle and deletes all others, whole or
// partial. A file that cannot be deleted is tried again at the next call.
func (c *Cache) Keep(digests ...digest.SHA256) {
	c.mu.Lock()
	if c.current != nil && !slices.Contains(digests, c.current.SHA256) {
		c.stopCurrent()
	}
	for known := range c.verified {
		if !slices.Contains(digests, known) {
			delete(c.verified, known)
		}
	}
	c.mu.Unlock()

	c.disk.Lock()
	defer c.disk.Unlock()
	entries, _ := os.ReadDir(c.options.Dir) // No directory is a clean one.
	for _, entry := range entries {
		suffix := filepath.Ext(entry.Name())
		named := digest.SHA256(strings.TrimSuffix(entry.Name(), suffix))
		cacheSuffix := suffix == completeSuffix || suffix == partialSuffix || suffix == storeSuffix
		if named.Valid() && cacheSuffix && !slices.Contains(digests, named) {
			_ = os.Remove(c.path(named, suffix))
		}
	}
}

// Close stops the transfer. What has arrived stays, for the next process.
func (c *Cache) Close() {
	c.mu.Lock()
	c.closed = true
	c.stopCurrent()
	c.mu.Unlock()
	c.workers.Wait()
}

func (c *Cache) path(d digest.SHA256, suffix string) string {
	return filepath.Join(c.options.Dir, string(d)+suffix)
}

// report publishes a transfer's problem, or that it has none any more.
func (c *Cache) report(from *transfer, problem *reason.Reason) {
	c.mu.Lock()
	changed := c.current == from && !reason.Equal(from.problem, problem)
	from.problem = problem
	c.mu.Unlock()
	if changed {
		c.options.OnChange()
	}
}

// finish publishes a verified file.
func (c *Cache) finish(from *transfer, file fs.FileInfo) {
	c.mu.Lock()
	changed := c.current == from
	if changed {
		c.verified[from.SHA256] = file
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
