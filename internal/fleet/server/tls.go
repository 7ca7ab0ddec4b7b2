package server

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"log/slog"
	"strings"
	"sync"
	"time"

	"pawl/internal/platform/httpclient"
	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
)

type security struct {
	// tls is nil behind a proxy.
	tls       *tls.Config
	clientCAs *x509.CertPool
}

func (o Options) security() (s security, err error) {
	canCheckHeader := o.ClientCA != "" && len(o.TrustedProxies) > 0
	switch {
	case o.TLSKey != "" && o.TLSCert == "":
		return s, reason.Usage.Because("--tls-key needs --tls-cert")
	case o.ClientCertHeader != "" && !canCheckHeader:
		return s, reason.Usage.Because("--client-cert-header needs --client-ca and --trusted-proxy")
	case o.ClientCA != "" && o.TLSCert == "" && o.ClientCertHeader == "":
		return s, reason.Usage.Because("--client-ca needs --tls-cert, or --client-cert-header behind a proxy")
	}
	if o.ClientCA != "" {
		content, err := smallfile.Read(o.ClientCA, smallfile.Document)
		if err != nil {
			return s, reason.Usage.Because("--client-ca: %v", err)
		}
		if s.clientCAs = x509.NewCertPool(); !s.clientCAs.AppendCertsFromPEM([]byte(strings.TrimPrefix(string(content), "\uFEFF"))) {
			return s, reason.Usage.Because("--client-ca: %s holds no certificate in PEM form", o.ClientCA)
		}
	}
	if o.TLSCert == "" {
		return s, nil
	}
	renewable := &certificate{certFile: o.TLSCert, keyFile: cmp.Or(o.TLSKey, o.TLSCert), logger: o.Service.Logger}
	if _, err := renewable.get(nil); err != nil {
		return s, reason.Usage.Because("the TLS certificate: %v", err)
	}
	sessions := &tickets{certificate: renewable, forHawkbit: o.HawkbitTenant != ""}
	s.tls = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: renewable.get, WrapSession: sessions.wrap, UnwrapSession: sessions.unwrap}
	if s.clientCAs != nil && o.ClientCertHeader == "" {
		// The handshake proves that the client has the key. Enrolment judges the certificate.
		s.tls.ClientAuth, s.tls.ClientCAs = tls.RequestClientCert, s.clientCAs
	}
	return s, nil
}

// certificate follows its files, so that a renewal needs no restart.
type certificate struct {
	certFile, keyFile string
	logger            *slog.Logger

	mu     sync.Mutex
	loaded *tls.Certificate
	// keys follow from loaded, so a new TLS key ends all sessions.
	keys   *tls.Config
	readAt time.Time
}

func (c *certificate) ticketKeys() *tls.Config {
	_, _ = c.get(nil) // Only the first can fail, and then the server does not start.
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.keys
}

func (c *certificate) read() error {
	pair, err := httpclient.ReadKeyPair(c.certFile, c.keyFile)
	if err != nil {
		return err
	}
	keys, err := ticketKeys(pair)
	if err == nil {
		c.loaded, c.keys = &pair, keys
	}
	return err
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	const rereadAfter = time.Minute
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.readAt) < rereadAfter {
		return c.loaded, nil
	}
	c.readAt = time.Now()
	switch err := c.read(); {
	case err == nil:
	case c.loaded == nil:
		return nil, err
	default:
		c.logger.Warn("cannot read the TLS certificate again, so the last one stays", "error", err)
	}
	return c.loaded, nil
}
