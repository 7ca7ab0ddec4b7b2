package runner

import (
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"pawl/internal/device/effect"
)

// A question's URL stays on its host and, when it is only spelled anew, means the same.
// A reply is done only by its status, and gives no secret of the request to the ledger.
func FuzzQuestionAndReply(f *testing.F) {
	f.Add("/devices/gw%2F1/valve?id=gw%2F1", "gw/1", uint16(200), "text/html", "HIT", `<input type=password> `)
	f.Add("/effects/KEY", "", uint16(404), "application/json; charset=utf-8", "0", `{"token":"`)
	f.Fuzz(func(t *testing.T, target, device string, status uint16, contentType, cache, body string) {
		call := Call{Purpose: Query, Key: "KEY", Device: device}
		if address, err := url.Parse("https://service.test/" + strings.TrimPrefix(target, "/")); err == nil {
			checkQuestions(t, call, *address)
		}
		const secret = "S3cret/Token"
		reply := call.readReply(&http.Response{
			StatusCode: int(status), Body: io.NopCloser(strings.NewReader(body + secret)),
			Header: http.Header{"Content-Type": {contentType}, "Age": {cache}, "X-Cache": {cache}},
		}, []string{secret})
		if (reply.Outcome == effect.OutcomeDone) != (status == http.StatusOK) || strings.Contains(reply.Receipt+reply.Form, secret) {
			t.Fatalf("it reads as %+v", reply)
		}
	})
}

func checkQuestions(t *testing.T, call Call, written url.URL) {
	sent := func(change func(*url.URL)) *url.URL {
		changed := written
		change(&changed)
		received, err := url.Parse(changed.String())
		if err != nil || received.Host != written.Host {
			t.Fatalf("%s is asked as %s (%v)", &written, &changed, err)
		}
		return received
	}
	respelled := sent(func(address *url.URL) { setPath(address, reencode(address.EscapedPath())) })
	if !slices.Equal(segments(respelled), segments(&written)) {
		t.Fatalf("%s is spelled anew as %s", &written, respelled)
	}
	decoy := sent(func(address *url.URL) {
		if !call.replaceSubject(address) {
			replaceLastSegment(address)
		}
	})
	if decoy.RequestURI() == written.RequestURI() {
		t.Fatalf("%s is its own decoy", &written)
	}
}

// segments are as a server's router sees them.
func segments(address *url.URL) (all []string) {
	for escaped := range strings.SplitSeq(address.EscapedPath(), "/") {
		segment, _ := url.PathUnescape(escaped) // An escaped path is valid.
		all = append(all, segment)
	}
	return all
}
