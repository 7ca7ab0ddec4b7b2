package streams_test

import (
	"crypto/tls"
	"encoding/pem"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// server notes every request that it gets.
type server struct {
	*httptest.Server
	mu       sync.Mutex
	requests []*http.Request
}

func newServer(t *testing.T, handler http.HandlerFunc) *server {
	s := &server{}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.mu.Lock()
		s.requests = append(s.requests, r.Clone(r.Context()))
		s.mu.Unlock()
		handler(w, r)
	}))
	s.Config.ErrorLog = log.New(io.Discard, "", 0)
	t.Cleanup(func() {
		s.CloseClientConnections()
		s.Close()
	})
	return s
}

func serveHTTP(t *testing.T, handler http.HandlerFunc) *server {
	s := newServer(t, handler)
	s.Start()
	return s
}

func serveHTTPS(t *testing.T, clients tls.ClientAuthType, handler http.HandlerFunc) *server {
	s := newServer(t, handler)
	s.TLS = &tls.Config{ClientAuth: clients, MinVersion: tls.VersionTLS12}
	s.StartTLS()
	return s
}

func (s *server) certificate() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw}))
}

func (s *server) seen(matches func(*http.Request) bool) []*http.Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r *http.Request) bool { return !matches(r) })
}

func anyRequest(*http.Request) bool { return true }

// fromRAUC is true of the first request of a stream.
func fromRAUC(r *http.Request) bool { return strings.HasPrefix(r.UserAgent(), "rauc/") }

func isDownload(r *http.Request) bool {
	return r.Method == http.MethodGet && r.Header.Get("Range") == ""
}

func serving(path string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) }
}

// refusingRAUC makes a stream fail on any kernel.
func refusingRAUC(others http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if fromRAUC(r) {
			http.NotFound(w, r)
			return
		}
		others(w, r)
	}
}

func redirecting(to string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, to, http.StatusFound) }
}
