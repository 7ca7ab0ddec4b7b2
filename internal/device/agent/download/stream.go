package download

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"time"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

const (
	// rangeTimeout bounds a request for a few bytes. It is RAUC's own limit for connecting.
	rangeTimeout = 20 * time.Second
	// A bundle ends in its signature, and then the length of that.
	lengthBytes = 8
	// maxSignatureBytes is far above RAUC's default limit, which RAUC itself applies.
	maxSignatureBytes = 1 << 20
)

// Stream is a bundle that its server gives out in ranges.
type Stream struct {
	// URL is where the redirects of the bundle's location end.
	URL string
	// TimedPass is the Authorization to hand to RAUC, if the server gave one.
	TimedPass string
	// Trailer is the end of the bundle. In the formats that stream, it holds the signed manifest.
	Trailer []byte
}

// OpenStream follows a location's redirects by the rules of a download, and reads the bundle's
// trailer. RAUC would follow them anywhere with all its headers, and wait for ever for an answer.
func (c *Cache) OpenStream(ctx context.Context, request Request) (Stream, error) {
	if err := checkKernel(c.root); err != nil {
		return Stream{}, err
	}
	address, err := url.Parse(request.Location)
	if err != nil || request.Size <= lengthBytes {
		return Stream{}, reason.BadLocation.Because("the bundle has no URL and size that could be streamed")
	}
	length, response, err := newRemote(c, address, request.Size).readTail(ctx, lengthBytes) //nolint:bodyclose // It is closed.
	if err != nil {
		return Stream{}, err
	}
	final := newRemote(c, response.Request.URL, request.Size)
	signatureBytes := binary.BigEndian.Uint64(length)
	if signatureBytes > uint64(min(maxSignatureBytes, request.Size-lengthBytes)) {
		return Stream{}, reason.BundleMismatch.Because("%s does not end as a bundle does", final.name())
	}
	trailer, response, err := final.readTail(ctx, int64(signatureBytes)+lengthBytes) //nolint:bodyclose // It is closed.
	if err != nil {
		return Stream{}, err
	}
	if response.Request.Response != nil {
		return Stream{}, reason.UnsafeRedirect.Because("%s redirects some requests and not others", final.name())
	}
	return Stream{URL: final.address.String(), TimedPass: response.Header.Get(protocol.PassHeader), Trailer: trailer}, nil
}

// Serves reports whether a URL itself gives out ranges to a transport that sends these headers.
func Serves(ctx context.Context, transport http.RoundTripper, location string, headers http.Header) bool {
	ctx, cancel := context.WithTimeout(ctx, rangeTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, location, nil)
	if err != nil {
		return false
	}
	request.Header = headers
	request.Header.Set("Range", "bytes=0-3")
	response, err := transport.RoundTrip(request)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusPartialContent
}

// readTail returns exactly the bundle's last bytes.
func (r *remote) readTail(ctx context.Context, count int64) ([]byte, *http.Response, error) {
	tail, response, err := r.askForTail(ctx, count)
	if err != nil {
		return nil, nil, err
	}
	part, err := r.checkResponse(response, r.size-count, true)
	switch whole := (part == span{r.size - count, r.size}) && int64(len(tail)) == count; {
	case err != nil && !errors.Is(err, errRetryNow):
		return nil, nil, err
	case response.StatusCode != http.StatusPartialContent || !whole:
		return nil, nil, reason.BundleUnavailable.Because("%s does not answer with the range that is asked for", r.name())
	}
	return tail, response, nil
}

// askForTail returns no more than count bytes of whatever the server answers, and closes the reply.
func (r *remote) askForTail(ctx context.Context, count int64) ([]byte, *http.Response, error) {
	ctx, cancel := context.WithTimeout(ctx, rangeTimeout)
	defer cancel()
	response, err := r.get(ctx, fmt.Sprintf("bytes=%d-%d", r.size-count, r.size-1))
	if err != nil {
		return nil, nil, httpclient.Explain(r.address, err)
	}
	defer response.Body.Close()
	tail, err := io.ReadAll(io.LimitReader(response.Body, count))
	if err != nil {
		return nil, nil, httpclient.Explain(response.Request.URL, err)
	}
	return tail, response, nil
}
