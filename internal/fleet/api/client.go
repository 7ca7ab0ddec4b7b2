package api

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet/service"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// The time limits of a request. A server sets both; a body that keeps coming renews them.
const (
	// ReadTimeout is how long a client may take over a small body, or stall in a large one.
	ReadTimeout = time.Minute
	// WriteTimeout is how long it may take over an answer. A device resumes a longer download.
	WriteTimeout = time.Hour
)

func clientAddress(r *http.Request) netip.Addr {
	address, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address stands for all that have none.
	return address.Addr().Unmap()
}

func (h *handler) trusted(address netip.Addr) bool {
	return slices.ContainsFunc(h.TrustedProxies, func(proxies netip.Prefix) bool { return proxies.Contains(address) })
}

// fromClient looks through trusted proxies, and removes what only they may say.
// X-Forwarded-For is read from its end, since a client can write the start.
func (h *handler) fromClient(r *http.Request) *http.Request {
	r = r.Clone(r.Context())
	address := clientAddress(r)
	if !h.trusted(address) {
		r.Header.Del(h.ClientCertHeader)
		return r
	}
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		hop = strings.TrimSpace(hop)
		next, err := netip.ParseAddr(hop)
		if withPort, portErr := netip.ParseAddrPort(hop); portErr == nil {
			next, err = withPort.Addr(), nil
		}
		if err != nil || !h.trusted(address) {
			break
		}
		address = next.Unmap()
	}
	r.RemoteAddr = netip.AddrPortFrom(address, 0).String()
	return r
}

// application says what a request to enrol has shown. Its certificate must be of a trusted
// authority, with the device's id as its common name. That is checked here and not
// in the handshake, so that a device which has enrolled outlives its certificate.
func (h *handler) application(r *http.Request, credential protocol.Credential) service.Application {
	a, chain := service.Application{Credential: credential, From: clientAddress(r)}, h.clientChain(r)
	if h.ClientCAs == nil || len(chain) == 0 {
		return a
	}
	leaf, now := chain[0], time.Now()
	options := x509.VerifyOptions{Roots: h.ClientCAs, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	// One that is out of date is judged at its nearest valid moment, to tell it from a forgery.
	switch {
	case now.Before(leaf.NotBefore):
		options.CurrentTime, a.CertificateFault = leaf.NotBefore, "is not valid yet: it is valid from "+leaf.NotBefore.Format(time.DateOnly)
	case now.After(leaf.NotAfter):
		options.CurrentTime, a.CertificateFault = leaf.NotAfter, "has expired: it was valid until "+leaf.NotAfter.Format(time.DateOnly)
	}
	_, err := leaf.Verify(options)
	invalid, isInvalid := errors.AsType[x509.CertificateInvalidError](err)
	switch {
	case isInvalid && invalid.Reason == x509.Expired:
		a.CertificateFault = cmp.Or(a.CertificateFault, "is of an authority that has expired, or is not valid yet")
	case isInvalid && invalid.Reason == x509.IncompatibleUsage:
		a.CertificateFault = "is not meant for client authentication"
	case err != nil:
		a.CertificateFault = "is not of an authority that the fleet trusts"
	case leaf.Subject.CommonName != string(credential.Device):
		a.CertificateFault = fmt.Sprintf("is for %q, and not for this device's id", reason.Clip(leaf.Subject.CommonName, 64))
	default:
		a.Certified, a.CertificateLapsed = a.CertificateFault == "", a.CertificateFault != ""
	}
	return a
}

func (h *handler) clientChain(r *http.Request) []*x509.Certificate {
	if h.ClientCertHeader == "" {
		// Only a full handshake proves that the client has the key. Whoever has the server's could make up a ticket.
		if r.TLS == nil || (r.TLS.DidResume && r.TLS.Version >= tls.VersionTLS13) {
			return nil
		}
		return r.TLS.PeerCertificates
	}
	text, _ := url.PathUnescape(r.Header.Get(h.ClientCertHeader)) // What is unreadable vouches for nobody.
	var joined []byte
	for block, rest := pem.Decode([]byte(text)); block != nil; block, rest = pem.Decode(rest) {
		joined = append(joined, block.Bytes...)
	}
	chain, _ := x509.ParseCertificates(joined)
	return chain
}

// renewingBody renews a request's time limits for as long as its body keeps coming.
type renewingBody struct {
	io.ReadCloser
	control *http.ResponseController
	renewed time.Time
	ended   bool
}

func keepAlive(w http.ResponseWriter, body io.ReadCloser) io.ReadCloser {
	if body == http.NoBody {
		return body
	}
	return &renewingBody{ReadCloser: body, control: http.NewResponseController(w), renewed: time.Now()}
}

func (b *renewingBody) Read(into []byte) (int, error) {
	// After the body's end, a read deadline would cancel the request.
	if now := time.Now(); !b.ended && now.Sub(b.renewed) > time.Second {
		b.renewed = now
		_ = b.control.SetReadDeadline(now.Add(ReadTimeout)) // Where there are no deadlines, none runs out.
		_ = b.control.SetWriteDeadline(now.Add(WriteTimeout))
	}
	n, err := b.ReadCloser.Read(into)
	b.ended = err != nil
	return n, err
}
