package httpclient

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"
)

const (
	maxSessions   = 4
	maxResumption = 7 * 24 * time.Hour
)

// systemRoots are the files in which the common distributions collect their authorities.
func systemRoots() []string {
	if named := os.Getenv("SSL_CERT_FILE"); named != "" {
		return []string{named}
	}
	return []string{"/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"}
}

// Files lists what a transport with these settings reads.
func (t TLS) Files() []string {
	if t.CAFile == "" {
		return append(systemRoots(), t.CertFile, t.KeyFile)
	}
	return []string{t.CAFile, t.CertFile, t.KeyFile}
}

// Stamp changes when one of the files does, or comes or goes.
func Stamp(paths ...string) string {
	var stamp strings.Builder
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			fmt.Fprint(&stamp, info.Size(), info.ModTime().UnixNano(), info.Mode())
		}
		stamp.WriteByte('\n')
	}
	return stamp.String()
}

// Reloading is a transport for a process that outlives its TLS files. While one
// is missing or bad, each request fails with that cause. It resumes TLS sessions, which it keeps in memory.
type Reloading struct {
	// IdleTimeout replaces the usual one. It must be set before the first request.
	IdleTimeout time.Duration

	files TLS
	// atStart is the stamp of the files when Go could first have read the system's roots.
	atStart string

	mu      sync.Mutex
	stamp   string
	current *http.Transport
	// resumeUntil is when the certificates must be shown again.
	resumeUntil time.Time
}

// NewReloading makes a transport that reads its files again when they change.
func NewReloading(files TLS) *Reloading {
	return &Reloading{files: files, atStart: Stamp(files.Files()...)}
}

// RoundTrip implements http.RoundTripper.
func (r *Reloading) RoundTrip(request *http.Request) (*http.Response, error) {
	transport, err := r.transport()
	if err != nil {
		if request.Body != nil {
			_ = request.Body.Close() // The interface demands it, and err says more.
		}
		return nil, err
	}
	return transport.RoundTrip(request)
}

// Reset makes the next request open a new connection, with a full handshake.
func (r *Reloading) Reset() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.resumeUntil = time.Time{}
}

// resumeUntil ends a chain of resumed sessions, which could else go on for ever. A server that checks the client
// certificate only in a full handshake then sees at once that it has expired, and within a week that it is revoked.
func (t TLS) resumeUntil(now time.Time) time.Time {
	until := now.Add(maxResumption)
	if t.CertFile == "" {
		return until
	}
	if own, err := t.identity(nil); err == nil && own.Leaf.NotAfter.After(now) && own.Leaf.NotAfter.Before(until) {
		return own.Leaf.NotAfter
	}
	return until
}

// Usable reports whether the files can be read now.
func (r *Reloading) Usable() bool {
	_, err := r.transport()
	return err == nil
}

func (r *Reloading) transport() (_ *http.Transport, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	stamp := Stamp(r.files.Files()...)
	if r.current != nil && stamp == r.stamp && time.Now().Before(r.resumeUntil) {
		return r.current, nil
	}
	if r.current != nil {
		r.current.CloseIdleConnections() // They were vouched for by the old files.
	}
	if r.current, err = NewTransport(r.files); err != nil {
		return nil, err
	}
	r.current.IdleConnTimeout = cmp.Or(r.IdleTimeout, IdleTimeout)
	r.current.TLSClientConfig.ClientSessionCache, r.resumeUntil = tls.NewLRUClientSessionCache(maxSessions), r.files.resumeUntil(time.Now())
	if r.stamp = stamp; r.files.CAFile == "" && stamp != r.atStart {
		r.current.TLSClientConfig.RootCAs = freshSystemRoots()
	}
	return r.current, nil
}

// freshSystemRoots adds what the system trusts now, since Go reads that only once in a process.
func freshSystemRoots() *x509.CertPool {
	pool, err := x509.SystemCertPool()
	if err != nil {
		pool = x509.NewCertPool()
	}
	for _, path := range systemRoots() {
		if roots, err := readPEM(path); err == nil {
			pool.AppendCertsFromPEM(roots)
		}
	}
	return pool
}
