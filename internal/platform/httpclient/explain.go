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
		return explainValidity(server, invalid)
	}
	if untrusted, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return reason.UntrustedServer.Because("the certificate of %s is not trusted: %v", server, untrusted.Err)
	}
	operation, ok := errors.AsType[*net.OpError](err)
	switch {
	case ok && operation.Op == "proxyconnect":
		server = "the proxy for " + server
	case ok && operation.Op == "remote error" && strings.Contains(operation.Err.Error(), "certificate"):
		return reason.Unreachable.Because("%s does not accept this device's client certificate (%v)", server, operation.Err).
			Then("check the client certificate, its dates and its authority")
	}
	if variable := ignoredProxy(address.Scheme); variable != "" {
		return reason.Unreachable.Because("cannot reach %s: %s; no proxy was used, since %s is not a URL", server, cause(err), variable).Then("correct %s", variable)
	}
	return reason.Unreachable.Because("cannot reach %s: %s", server, cause(err))
}

func explainValidity(server string, invalid x509.CertificateInvalidError) *reason.Reason {
	verdict := "has expired"
	// Only the detail tells which end the time was beyond, when it was checked.
	if strings.Contains(invalid.Detail, "is before") {
		verdict = "is not valid yet"
	}
	return reason.ClockRejectsCertificate.Because("the certificate of %s %s by this device's clock: it is valid from %s to %s",
		server, verdict, invalid.Cert.NotBefore.Format(time.DateOnly), invalid.Cert.NotAfter.Format(time.DateOnly))
}

func cause(err error) string {
	if lookup, ok := errors.AsType[*net.DNSError](err); ok && lookup.IsNotFound {
		return "cannot look up " + lookup.Name + ": DNS knows no such host"
	} else if ok {
		return "cannot look up " + lookup.Name + ": DNS does not answer"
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
