package download

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"time"

	"pawl/internal/device/usage"
	"pawl/internal/wire/reason"
)

const (
	chunkBytes = 256 << 10
	// A problem is over once more has arrived than an error page would hold.
	recoveryBytes = 64 << 10
)

// backoff is a pause that doubles with each failure, up to a cap.
type backoff struct {
	initial, limit time.Duration
	// inVain marks the long pauses after data has come in vain, which an operator may cut short.
	inVain bool
}

var (
	outageBackoff = backoff{initial: time.Second, limit: 5 * time.Minute}
	// Looking at a path or at the free space costs nearly nothing.
	localBackoff = backoff{initial: time.Second / 4, limit: 10 * time.Second}
)

// refetchBackoff follows a fetch that was in vain. Another would cost the bundle's
// whole size again, maybe on a metered link, so a larger one waits longer.
func refetchBackoff(size int64) backoff {
	const bytesPerSecond, longestFirstSeconds = 64 << 10, 3600
	return backoff{initial: time.Duration(min(size/bytesPerSecond+1, longestFirstSeconds)) * time.Second, limit: 24 * time.Hour, inVain: true}
}

// delay has jitter, so that a fleet does not come back all at once.
func (b backoff) delay(failures int) time.Duration {
	full := min(b.initial<<min(failures, 16), b.limit)
	return full/2 + rand.N(full/2)
}

// retryError is a problem that knows how long to wait.
type retryError struct {
	*reason.Reason
	wait backoff
}

func (s retryError) Unwrap() error { return s.Reason }

func waitAfter(problem error) backoff {
	if known, ok := errors.AsType[retryError](problem); ok {
		return known.wait
	}
	return outageBackoff
}

func isStop(problem error) bool { return waitAfter(problem).inVain }

// errRetryNow ends a try that should be followed by another at once.
var errRetryNow = errors.New("try again")

// source is where a bundle comes from.
type source interface {
	// open returns the bundle's bytes from offset on. They end in io.EOF only if
	// the source says that it has no more.
	open(ctx context.Context, offset int64) (io.ReadCloser, error)
	// reportMismatch tells the source that it gave something else, and words the problem.
	reportMismatch(what string) error
}

// transfer is the work on one request.
type transfer struct {
	Request
	cache *Cache
	stop  context.CancelFunc
	// state is guarded by the cache's mutex.
	state State

	sourceID usage.SourceID
	source   source
	partial  *partial
	// restarted is whether a wrong digest was already blamed on resumed bytes.
	restarted bool
}

// modify makes a change to the cache unless the transfer has been stopped. So
// nothing has to wait for a stopped transfer, which may hang on its source.
func (t *transfer) modify(ctx context.Context, do func() error) error {
	t.cache.disk.Lock()
	defer t.cache.disk.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	return do()
}

func (t *transfer) run(ctx context.Context) {
	defer t.closePartial()
	defer t.settle()
	failures := map[backoff]int{}
	for {
		before := Received(t.cache.options.Dir, t.SHA256)
		complete, err := t.try(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err == nil:
			t.cache.finish(t, complete)
			return
		case errors.Is(err, errRetryNow):
			continue
		}
		err = t.noteFailure(ctx, err)
		if Received(t.cache.options.Dir, t.SHA256) > before {
			delete(failures, outageBackoff)
		}
		t.cache.report(t, err)
		wait := waitAfter(err)
		select {
		case <-time.After(wait.delay(failures[wait])):
			failures[wait]++
		case <-ctx.Done():
			return
		}
	}
}

// server is nil for a local file.
func (t *transfer) server() *remote {
	server, _ := t.source.(*remote)
	return server
}

func (t *transfer) try(ctx context.Context) (complete fs.FileInfo, err error) {
	if !t.streamed {
		if complete, err = t.verifyComplete(ctx); complete != nil || err != nil {
			return complete, err
		}
	}
	if t.source == nil {
		if t.source, err = t.cache.sourceFor(t.Request); err != nil {
			return nil, err
		}
	}
	if t.streamed {
		return nil, t.admit(ctx)
	}
	if err := t.loadPartial(ctx); err != nil {
		return nil, err
	}
	resumed := t.partial.size > 0
	if t.partial.size < t.Size {
		if err := t.fetch(ctx); err != nil {
			return nil, err
		}
	}
	if t.partial.digest() == t.SHA256 {
		if complete, err = t.promote(ctx); err == nil {
			t.succeed()
		}
		return complete, err
	}
	t.settle()
	if err := t.discardPartial(ctx); err != nil {
		return nil, err
	}
	if resumed && !t.restarted && t.refusal(ctx) == nil {
		// A power cut, or another location, may have spoilt the start.
		t.restarted = true
		return nil, errRetryNow
	}
	return nil, t.source.reportMismatch("has another digest than " + t.SHA256.Short())
}

// fetch adds what one reply of the source brings to the partial file.
func (t *transfer) fetch(ctx context.Context) error {
	// A refusal comes before the room, since it would hold a stream too.
	if t.refusal(ctx) != nil {
		return cmp.Or(t.admit(ctx), errRetryNow)
	}
	if err := t.checkSpace(); err != nil {
		return err
	}
	if err := t.admit(ctx); err != nil {
		return err
	}
	start, err := t.partial.snapshot()
	if err != nil {
		return err
	}
	body, err := t.source.open(ctx, start.size)
	if err != nil {
		return err
	}
	defer body.Close()
	reply, isRemote := body.(*remoteBody)
	if isRemote {
		reply.onRepeat = t.countRepeated
		if err := t.admitReply(ctx, reply); err != nil {
			return err
		}
	}
	chunk := make([]byte, chunkBytes)
	for recovered := false; ; {
		n, readErr := body.Read(chunk[:min(chunkBytes, t.Size-t.partial.size)])
		err := t.append(ctx, chunk[:n])
		if t.countAppended(n); err != nil {
			return err
		}
		if !recovered && t.partial.size-start.size >= recoveryBytes {
			recovered = true
			t.cache.report(t, nil)
		}
		switch {
		case t.partial.size == t.Size:
			return nil
		case errors.Is(readErr, io.EOF):
			return t.endedEarly(ctx, start, reply)
		case readErr != nil:
			return readErr
		}
	}
}

// endedEarly takes back a reply that was complete and yet too short: it was not
// the bundle. reply is nil for a local file.
func (t *transfer) endedEarly(ctx context.Context, start position, reply *remoteBody) error {
	cost := t.partial.size - start.size
	if reply != nil {
		cost = reply.readBytes
	}
	isErrorPage := cost < min(recoveryBytes, t.Size/2)
	if isErrorPage && reply != nil {
		// It may be a portal's, and says nothing of the source.
		t.withSource(ctx, func(source *usage.Source) {
			source.FetchedBytes, source.CachedBytes = source.FetchedBytes-cost, start.size
		})
	} else {
		t.settle()
	}
	if err := t.rewind(ctx, start); err != nil {
		return err
	}
	err := t.source.reportMismatch("is shorter than the intent says")
	if isErrorPage {
		return reason.Of(err)
	}
	return err
}
