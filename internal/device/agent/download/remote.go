package download

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/reason"
)

// stallTimeout is how long a server may send nothing.
const stallTimeout = time.Minute

func newClient(options Options) *http.Client {
	transport := options.Transport
	if transport == nil {
		transport = http.DefaultTransport
	}
	if options.Authorize != nil {
		transport = authorizing{transport, options.Authorize}
	}
	return &http.Client{Transport: transport, CheckRedirect: httpclient.CheckRedirect}
}

// authorizing adds credentials below the client, where no redirect can copy them.
type authorizing struct {
	next      http.RoundTripper
	authorize func(*url.URL) http.Header
}

func (a authorizing) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	maps.Copy(request.Header, a.authorize(request.URL))
	return a.next.RoundTrip(request)
}

// remote is a bundle on an HTTP server.
type remote struct {
	client  *http.Client
	address *url.URL
	size    int64
	limiter *rate.Limiter
	// skipRange asks for the whole file next, after a range that was of no use.
	skipRange bool
}

func newRemote(cache *Cache, address *url.URL, size int64) *remote {
	limiter := rate.NewLimiter(rate.Inf, chunkBytes)
	if limit := cache.options.BytesPerSecond; limit > 0 {
		limiter = rate.NewLimiter(rate.Limit(limit), int(min(limit/10+1, chunkBytes)))
	}
	return &remote{client: cache.client, address: address, size: size, limiter: limiter}
}

func (r *remote) name() string { return httpclient.Redact(r.address) }

func (r *remote) reportMismatch(what string) error {
	return retryError{reason.BundleMismatch.Because("%s %s", r.name(), what), refetchBackoff(r.size)}
}

func (r *remote) open(ctx context.Context, offset int64) (io.ReadCloser, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	body := &remoteBody{remote: r, ctx: ctx, cancel: cancel, onRepeat: func(int) {}}
	body.watchdog = time.AfterFunc(stallTimeout, func() { cancel(context.DeadlineExceeded) })
	if err := body.request(offset); err != nil {
		_ = body.Close()
		return nil, err
	}
	return body, nil
}

// get asks for a range of the bundle, or for all of it if that is empty.
func (r *remote) get(ctx context.Context, byteRange string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.address.String(), nil)
	if err != nil {
		return nil, err
	}
	// Offsets and sizes are those of the bundle itself.
	request.Header.Set("Accept-Encoding", "identity")
	if byteRange != "" {
		request.Header.Set("Range", byteRange)
	}
	return r.client.Do(request)
}

// span is the part of the bundle that a reply holds: from start up to end.
type span struct{ start, end int64 }

// checkResponse decides from its head whether a reply can be the bundle, so that no
// error page is ever written.
func (r *remote) checkResponse(response *http.Response, offset int64, ranged bool) (span, error) {
	total, part := response.ContentLength, span{0, r.size}
	status := response.StatusCode
	answersRange := status == http.StatusPartialContent || status == http.StatusRequestedRangeNotSatisfiable
	switch {
	case status == http.StatusOK:
	case ranged && answersRange:
		var valid bool
		if part, total, valid = parseContentRange(response.Header.Get("Content-Range")); !valid || part.start > offset || part.end <= offset {
			r.skipRange = true
			return span{}, errRetryNow
		}
	default:
		return span{}, r.refused(response)
	}
	switch {
	case total == r.size:
	case strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		return span{}, reason.BundleUnavailable.Because("%s gives a web page, not the bundle: the network may want a login", r.name())
	case total >= 0:
		mismatch := reason.BundleMismatch.Because("%s does not have the %d bytes that the intent says", r.name(), r.size)
		if total < recoveryBytes {
			return span{}, mismatch // It may be an error page, and costs little.
		}
		return span{}, retryError{mismatch, probeBackoff}
	}
	return part, nil
}

func (r *remote) refused(response *http.Response) error {
	problem := reason.BundleUnavailable.Because("%s answers %d %s", r.name(), response.StatusCode, http.StatusText(response.StatusCode))
	if asked := httpclient.RetryAfter(response.Header, time.Now()); asked > 0 {
		// Jitter takes off up to a half, and the pause is to be at least what the server asks.
		return retryError{problem, backoff{initial: 2 * asked, limit: max(2*asked, outageBackoff.limit)}}
	}
	return problem
}

// parseContentRange reads "bytes 100-199/1000". The total is -1 for "*".
func parseContentRange(header string) (part span, total int64, valid bool) {
	var last int64
	var size string
	if _, err := fmt.Sscanf(header, "bytes %d-%d/%s", &part.start, &last, &size); err != nil || part.start < 0 {
		return span{}, 0, false
	}
	part.end = last + 1
	if size == "*" {
		return part, -1, true
	}
	total, err := strconv.ParseInt(size, 10, 64)
	return part, total, err == nil
}

// remoteBody is one reply, read at the permitted rate and watched for stalls.
type remoteBody struct {
	*remote
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	body     io.ReadCloser
	// left is the part of the reply that has not been read.
	left span
	// wanted is the offset at which the reply starts to be of use.
	wanted int64
	// readBytes is all that it has cost, and onRepeat hears of the part before wanted.
	readBytes int64
	onRepeat  func(bytes int)
}

func (b *remoteBody) request(offset int64) error {
	var byteRange string
	ranged := offset > 0 && !b.skipRange
	if b.skipRange = false; ranged {
		byteRange = fmt.Sprintf("bytes=%d-", offset)
	}
	response, err := b.get(b.ctx, byteRange) //nolint:bodyclose // Close closes it.
	if err != nil {
		return b.explain(err)
	}
	b.body, b.wanted = response.Body, offset
	b.left, err = b.checkResponse(response, offset, ranged)
	return err
}

// Read passes over what the cache has already, if the server ignored the range.
// So what it has is safe from a reply that turns out to be something else.
func (b *remoteBody) Read(chunk []byte) (int, error) {
	for b.left.start < b.wanted {
		n, err := b.read(chunk[:min(int64(len(chunk)), b.wanted-b.left.start)])
		if b.onRepeat(n); err != nil {
			return 0, err
		}
	}
	if b.left.start == b.left.end {
		return 0, errRetryNow // The server caps its ranges.
	}
	return b.read(chunk[:min(int64(len(chunk)), b.left.end-b.left.start)])
}

func (b *remoteBody) read(chunk []byte) (int, error) {
	b.watchdog.Reset(stallTimeout)
	n, err := b.body.Read(chunk[:min(len(chunk), b.limiter.Burst())])
	b.watchdog.Stop()
	b.left.start += int64(n)
	b.readBytes += int64(n)
	if waitErr := b.limiter.WaitN(b.ctx, n); err == nil {
		err = waitErr
	}
	switch {
	case err == nil, errors.Is(err, io.EOF) && b.left.start == b.left.end:
		return n, nil
	case errors.Is(err, io.EOF):
		return n, io.EOF
	}
	return n, b.explain(err)
}

func (b *remoteBody) explain(err error) error {
	if cause := context.Cause(b.ctx); cause != nil {
		err = cause
	}
	return httpclient.Explain(b.address, err)
}

func (b *remoteBody) Close() error {
	b.watchdog.Stop()
	defer b.cancel(nil)
	if b.body == nil {
		return nil
	}
	return b.body.Close()
}
