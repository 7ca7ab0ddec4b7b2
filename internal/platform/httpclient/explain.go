package httpclient

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"io"
	"net"
	"net/url"
	"os"
	"strings"
	"syscall"
	"time"

	"pawl/internal/wire/reason"
)

// Explain turns the error of a request to a URL into a reason. The text has no
// secret of the URL in it, and no port number or time of day that would differ
// on the next try, so a lasting fault is logged once.
func Explain(address *url.URL, err error) *reason.Reason {
	server := Origin(address)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err
		// After a redirect, the fault is another server's.
		if last, parseErr := url.Parse(failed.URL); parseErr == nil && last.Host != "" {
			server = Origin(last)
		}
	}
	if known, ok := errors.AsType[*reason.Reason](err); ok {
		return known
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return reason.ClockRejectsCertificate.Because("the certificate of %s is valid from %s to %s, and this device's clock is outside that time",
			server, invalid.Cert.NotBefore.Format(time.DateOnly), invalid.Cert.NotAfter.Format(time.DateOnly))
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return reason.UntrustedServer.Because("the certificate of %s is not trusted: %v", server, untrusted.Err)
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Op == "proxyconnect" {
		server = "the proxy for " + server
	}
	return reason.Unreachable.Because("cannot reach %s: %s", server, cause(err))
}

func cause(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok {
		return "cannot look up " + lookup.Name
	}
	if errors.Is(err, context.DeadlineExceeded) || os.IsTimeout(err) {
		return "no answer in time"
	}
	for _, broken := range []error{io.EOF, io.ErrUnexpectedEOF, syscall.ECONNRESET, syscall.EPIPE} {
		if errors.Is(err, broken) {
			return "the connection broke"
		}
	}
	// The outer errors add addresses, with a local port that changes.
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return withoutQuotation(err.Error())
}

// withoutQuotation cuts a message where it starts to quote what a server sent,
// which may be a URL with a secret.
func withoutQuotation(message string) string {
	before, _, _ := strings.Cut(message, ` "`)
	return before
}
