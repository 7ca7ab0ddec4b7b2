package download

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/reason"
)

var firstNumber = regexp.MustCompile(`\d+`)

// replying answers in memory, so no location is ever dialled.
type replying func(*http.Request) *http.Response

func (r replying) RoundTrip(request *http.Request) (*http.Response, error) {
	response := r(request)
	response.Request = request
	return response, nil
}

// Whatever a location or a server says, each byte is taken for the place that the reply gives it, and no pause exceeds the limit.
func FuzzReply(f *testing.F) {
	f.Add("https://cdn.test/a.raucb", uint16(206), "bytes 8-19/20", "120", uint8(8), []byte("sig!\x00\x00\x00\x00\x00\x00\x00\x04"))
	f.Add("file:///a.raucb", uint16(200), "", "", uint8(3), []byte("bundle sig!\x00\x00\x00\x00\x00\x00\x00\x04"))
	f.Add("http://user:password@[::1", uint16(503), "bytes 0-3/*", "Fri, 01 Jan 2027 00:10:00 GMT", uint8(0), []byte{})
	f.Fuzz(func(t *testing.T, location string, status uint16, contentRange, retryAfter string, offset uint8, body []byte) {
		checkLocation(t, location)
		checkTrailer(t, body)
		header := http.Header{"Content-Range": {contentRange}, "Retry-After": {retryAfter}}
		if pause := httpclient.RetryAfter(header, time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)); pause < 0 || pause > httpclient.MaxRetryAfter {
			t.Fatalf("the pause is %s", pause)
		}
		const size = 20
		cache := &Cache{client: newClient(Options{Transport: replying(func(*http.Request) *http.Response {
			return &http.Response{StatusCode: int(status), Header: header, ContentLength: -1, Body: io.NopCloser(bytes.NewReader(body))}
		})})}
		source, err := cache.sourceFor(Request{Location: "https://cdn.test/a.raucb", Size: size})
		if err != nil {
			t.Fatal(err)
		}
		from := int64(offset % size)
		reply, err := source.open(t.Context(), from)
		if err != nil {
			if !errors.Is(err, errRetryNow) && reason.Of(err).Code == reason.Failure {
				t.Fatalf("it fails with no reason: %v", err)
			}
			return
		}
		defer reply.Close()
		got, _ := io.ReadAll(reply) // A reply may end early.
		start := 0
		if status != http.StatusOK {
			start, _ = strconv.Atoi(firstNumber.FindString(contentRange))
		}
		if skipped := int(from) - start; skipped < 0 || !bytes.HasPrefix(body[min(skipped, len(body)):], got) {
			t.Fatalf("from offset %d it gives %q", from, got)
		}
	})
}

func checkLocation(t *testing.T, location string) {
	switch path, address, err := parseLocation(location); {
	case err != nil:
		if !reason.Is(err, reason.BadLocation) || strings.Contains(err.Error(), "@") {
			t.Fatalf("the location is refused with %v", err)
		}
	case address == nil:
		if !filepath.IsAbs(path) {
			t.Fatalf("the location is the path %q", path)
		}
	case address.Scheme != "http" && address.Scheme != "https":
		t.Fatalf("the location is the URL %q", address)
	}
}

// checkTrailer serves the content as a bundle that is to be streamed.
func checkTrailer(t *testing.T, content []byte) {
	cache := &Cache{root: fstest.MapFS{}, client: newClient(Options{Transport: replying(func(request *http.Request) *http.Response {
		answer := httptest.NewRecorder()
		serving(content)(answer, request)
		return answer.Result()
	})})}
	stream, err := cache.OpenStream(t.Context(), requestFor(content, "https://cdn.test/a.raucb"))
	if err != nil {
		if !reason.Is(err, reason.BundleMismatch) && !reason.Is(err, reason.BadLocation) {
			t.Fatalf("the stream is refused with %v", err)
		}
		return
	}
	signature, length := stream.Trailer[:len(stream.Trailer)-lengthBytes], content[len(content)-lengthBytes:]
	if !bytes.HasSuffix(content, stream.Trailer) || !bytes.Equal(binary.BigEndian.AppendUint64(nil, uint64(len(signature))), length) {
		t.Fatalf("the trailer is %q", stream.Trailer)
	}
}
