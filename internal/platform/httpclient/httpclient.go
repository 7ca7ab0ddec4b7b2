// Package httpclient is how a device speaks HTTP: one way to set up TLS and
// proxies, one rule for redirects, and one wording for failures.
package httpclient

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
)

const (
	connectTimeout = 30 * time.Second
	maxRedirects   = 10
	// IdleTimeout is how long a connection is kept with no request on it.
	IdleTimeout = 90 * time.Second
)

// TLS names PEM files. The zero value trusts the system's roots and has no identity.
type TLS struct {
	// CAFile replaces the system's roots.
	CAFile string
	// CertFile and KeyFile are the client certificate. One file may hold both.
	CertFile, KeyFile string
}

// NewTransport makes a transport that takes its proxies from the environment.
// It bounds connecting but not a reply, since a check-in may be a long poll.
func NewTransport(files TLS) (*http.Transport, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if files.CAFile != "" {
		roots, err := readPEM(files.CAFile)
		if err != nil {
			return nil, reason.BadConfig.Because("the CA file: %v", err)
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(roots) {
			return nil, reason.BadConfig.Because("the CA file %s holds no certificate in PEM form", files.CAFile)
		}
	}
	if files.CertFile != "" || files.KeyFile != "" {
		if _, err := files.identity(nil); err != nil {
			return nil, err
		}
		// Read for each connection, so that a renewal needs no restart.
		config.GetClientCertificate = files.identity
	}
	return &http.Transport{
		Proxy:                  http.ProxyFromEnvironment,
		OnProxyConnectResponse: checkTunnel,
		DialContext:            (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:        config,
		TLSHandshakeTimeout:    connectTimeout,
		IdleConnTimeout:        IdleTimeout,
	}, nil
}

func (t TLS) identity(*tls.CertificateRequestInfo) (*tls.Certificate, error) {
	keyFile := cmp.Or(t.KeyFile, t.CertFile)
	certificate, err := ReadKeyPair(t.CertFile, keyFile)
	if err != nil {
		return nil, reason.BadConfig.Because("the client certificate %q with the key %q: %v", t.CertFile, keyFile, err)
	}
	return &certificate, nil
}

// ReadKeyPair is tls.LoadX509KeyPair with a limit on each file.
func ReadKeyPair(certFile, keyFile string) (tls.Certificate, error) {
	chain, chainErr := readPEM(certFile)
	key, keyErr := readPEM(keyFile)
	certificate, err := tls.X509KeyPair(chain, key)
	return certificate, cmp.Or(chainErr, keyErr, err)
}

// readPEM drops an editor's byte order mark, which would hide the first block.
func readPEM(path string) ([]byte, error) {
	content, err := smallfile.Read(path, smallfile.Document)
	return bytes.TrimPrefix(content, []byte("\uFEFF")), err
}

// CheckRedirect is for http.Client. It refuses to leave HTTPS or to go on for ever.
func CheckRedirect(next *http.Request, via []*http.Request) error {
	// Go would pass on the last URL, query and all.
	next.Header.Del("Referer")
	if last := via[len(via)-1].URL; last.Scheme == "https" && next.URL.Scheme != "https" {
		return reason.UnsafeRedirect.Because("%s redirects to %s, which is not HTTPS", Origin(last), Origin(next.URL))
	}
	if len(via) >= maxRedirects {
		return reason.UnsafeRedirect.Because("%s redirects more than %d times", Origin(via[0].URL), maxRedirects)
	}
	return nil
}

// IsHTTP reports whether a URL's scheme is http or https.
func IsHTTP(address *url.URL) bool { return address.Scheme == "http" || address.Scheme == "https" }

// IsLoopback reports whether a URL names the machine that uses it. It looks up no name.
func IsLoopback(address *url.URL) bool {
	ip, _ := netip.ParseAddr(address.Hostname()) // A name is no loopback address.
	return ip.IsLoopback() || address.Hostname() == "localhost"
}

// Origin is the scheme, host and port of a URL, spelled so that two equal
// origins compare equal.
func Origin(address *url.URL) string {
	host := strings.ToLower(address.Host)
	switch address.Scheme {
	case "http":
		host = strings.TrimSuffix(host, ":80")
	case "https":
		host = strings.TrimSuffix(host, ":443")
	}
	return fmt.Sprintf("%s://%s", address.Scheme, host)
}

// Redact spells a URL without its user, query and fragment, which may be secret.
func Redact(address *url.URL) string { return Origin(address) + address.EscapedPath() }
