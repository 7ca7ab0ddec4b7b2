package hawkbit_test

import (
	"bytes"
	"context"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing/iotest"

	"pawl/internal/wire/protocol"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// link is a board's connection to the server.
type link struct {
	mu sync.Mutex
	// requests are like "METHOD PATH BODY".
	requests []string
	fault    *fault
}

type fault struct {
	kind    string
	matches *regexp.Regexp
	mended  chan struct{}
}

var (
	errLost = errors.New("lost")
	quiet   = log.New(io.Discard, "", 0)
)

func asPEM(certificate *x509.Certificate) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Raw}))
}

// ServeHTTP is the network.
func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if strings.HasPrefix(r.URL.Path, "/rest/") {
		s.manage(w, r)
		return
	}
	credential, _ := protocol.ParseAuthorization(r.Header.Get("Authorization"))
	id := string(credential.Device)
	if _, rest, isClient := strings.Cut(r.URL.Path, "/controller/v1/"); isClient {
		id, _, _ = strings.Cut(rest, "/")
	}
	f := &fault{}
	if b := s.board(id); b != nil {
		f = b.carry(r)
	}
	f.stall(r.Context(), "stall")
	backend := s.backend.Load()
	if backend == nil || f.kind == "lose" {
		panic(http.ErrAbortHandler)
	}
	if r.TLS != nil {
		r.Header.Set("X-Forwarded-Proto", "https")
		r.Header.Set("X-Client-Cert", url.PathEscape(asPEM(r.TLS.PeerCertificates[0])))
	}
	proxy := httputil.NewSingleHostReverseProxy(backend)
	proxy.ErrorLog, proxy.FlushInterval = quiet, -1
	proxy.ModifyResponse = func(answer *http.Response) error {
		if f.kind == "stall-answer" || f.kind == "deaf" {
			whole, err := io.ReadAll(answer.Body)
			answer.Body = io.NopCloser(bytes.NewReader(whole))
			if f.stall(r.Context(), "stall-answer"); err != nil || f.kind == "deaf" {
				return errLost
			}
		}
		if f.kind == "cut" {
			answer.Body = io.NopCloser(io.MultiReader(io.LimitReader(answer.Body, answer.ContentLength/2), iotest.ErrReader(errLost)))
		}
		return nil
	}
	proxy.ServeHTTP(w, r)
}

func (f *fault) stall(ctx context.Context, kind string) {
	if f.kind == kind {
		select {
		case <-f.mended:
		case <-ctx.Done():
		}
	}
}

// carry notes a request, and returns what befalls it.
func (l *link) carry(r *http.Request) *fault {
	body, _ := io.ReadAll(r.Body) // The server notices a short one.
	r.Body = io.NopCloser(bytes.NewReader(body))
	request := strings.Join(strings.Fields(fmt.Sprintf("%s %s %s %s", r.Method, r.URL.Path, r.Header.Get("Range"), body)), " ")
	l.mu.Lock()
	defer l.mu.Unlock()
	l.requests = append(l.requests, request)
	f := l.fault
	if f == nil || !f.matches.MatchString(request) {
		return &fault{}
	}
	if f.kind == "cut" {
		l.fault = nil
	}
	return f
}

func (b *board) setFault(args []string) {
	b.mend(nil)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fault = &fault{args[0], regexp.MustCompile(args[1]), make(chan struct{})}
}

func (b *board) mend([]string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.fault != nil {
		close(b.fault.mended)
	}
	b.fault = nil
}

func (l *link) count(pattern string) int {
	matches := regexp.MustCompile(pattern)
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(l.requests), func(request string) bool { return !matches.MatchString(request) }))
}

func (b *board) awaitRequest(args []string) {
	script.Assert(b.site.ts, false, rigtest.Await(func() bool { return b.count(args[0]) > 0 }), "%s has sent no such request", b.id)
}

// awaitPolls waits for two, since only the next shows that a client is through with one.
func (s *site) awaitPolls(args []string) {
	const poll = `^GET /\w+/controller/v1/[^/]+$`
	before := map[*board]int{}
	for id := range strings.SplitSeq(args[0], ",") {
		before[s.mustHave(id)] = s.mustHave(id).count(poll)
	}
	for b, polls := range before {
		script.Assert(s.ts, false, rigtest.Await(func() bool { return b.count(poll) >= polls+2 }), "%s does not poll", b.id)
	}
}
