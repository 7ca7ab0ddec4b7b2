package httpclient_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

// TestMain starts a proxy, since Go reads the proxy settings once per process.
// It never uses one for loopback.
func TestMain(m *testing.M) {
	proxy := httptest.NewServer(http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
		if request.Method == http.MethodConnect {
			out.WriteHeader(http.StatusProxyAuthRequired)
		}
		fmt.Fprint(out, "proxied ", request.URL)
	}))
	defer proxy.Close()
	err := errors.Join(os.Setenv("HTTP_PROXY", proxy.URL), os.Setenv("HTTPS_PROXY", proxy.URL), os.Setenv("NO_PROXY", "direct.test"))
	if err != nil {
		panic(err)
	}
	m.Run()
}

// identity is a self-signed certificate for loopback.
type identity struct {
	certificate, key string
}

func newIdentity(t *testing.T, name string) identity {
	return newIdentityUntil(t, name, time.Date(2120, 3, 4, 0, 0, 0, 0, time.UTC))
}

func newIdentityUntil(t *testing.T, name string, end time.Time) identity {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rigtest.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC), NotAfter: end,
	}
	certificate, certificateErr := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	encodedKey, keyErr := x509.MarshalPKCS8PrivateKey(key)
	rigtest.Must(t, errors.Join(certificateErr, keyErr))
	return identity{
		certificate: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate})),
		key:         string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: encodedKey})),
	}
}

func save(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file.pem")
	rigtest.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (i identity) serve(t *testing.T, clients tls.ClientAuthType, handler http.HandlerFunc) string {
	certificate, err := tls.X509KeyPair([]byte(i.certificate), []byte(i.key))
	rigtest.Must(t, err)
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}, ClientAuth: clients}
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func hello(out http.ResponseWriter, request *http.Request) {
	fmt.Fprint(out, "hello")
	for _, client := range request.TLS.PeerCertificates {
		fmt.Fprint(out, " ", client.Subject.CommonName)
	}
}

// newTransport makes a transport on which every name is unknown, so that no test leaves loopback.
func newTransport(t *testing.T, files httpclient.TLS) *http.Transport {
	t.Helper()
	transport, err := httpclient.NewTransport(files)
	rigtest.Must(t, err)
	dial := transport.DialContext
	transport.DisableKeepAlives = true
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		if host, _, _ := net.SplitHostPort(address); host != "127.0.0.1" {
			return nil, &net.OpError{Op: "dial", Err: &net.DNSError{Name: host, IsNotFound: true}}
		}
		return dial(ctx, network, address)
	}
	return transport
}

// get returns the body, or the code and text of the failure.
func get(t *testing.T, transport http.RoundTripper, location string) string {
	address, err := url.Parse(location)
	rigtest.Must(t, err)
	response, err := (&http.Client{Transport: transport, CheckRedirect: httpclient.CheckRedirect}).Get(location)
	if err != nil {
		why := httpclient.Explain(address, err)
		return fmt.Sprintf("%s: %s", why.Code, why.Text)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	rigtest.Must(t, err)
	return string(body)
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestCertificateFailureNamesTheClock(t *testing.T) {
	server := newIdentity(t, "server")
	address := server.serve(t, tls.NoClientCert, hello)
	for year, verdict := range map[int]string{1970: "is not valid yet", 2200: "has expired"} {
		transport := newTransport(t, httpclient.TLS{CAFile: save(t, server.certificate)})
		transport.TLSClientConfig.Time = func() time.Time { return time.Date(year, 1, 1, 0, 0, 1, 0, time.UTC) }
		expect(t, get(t, transport, address), "clock-rejects-certificate: the certificate of "+address+
			" "+verdict+" by this device's clock: it is valid from 2020-01-02 to 2120-03-04")
	}
}

func TestOnlyTheConfiguredRootsAreTrusted(t *testing.T) {
	address := newIdentity(t, "portal").serve(t, tls.NoClientCert, hello)
	for _, files := range []httpclient.TLS{{}, {CAFile: save(t, newIdentity(t, "server").certificate)}} {
		expect(t, get(t, newTransport(t, files), address),
			"untrusted-server: the certificate of "+address+" is not trusted: x509: certificate signed by unknown authority")
	}
}

func TestPEMFilesAsPeopleSaveThem(t *testing.T) {
	server, device := newIdentity(t, "server"), newIdentity(t, "gw-1")
	address := server.serve(t, tls.RequireAnyClientCert, hello)
	for name, mangle := range map[string]func(string) string{
		"clean":   func(text string) string { return text },
		"BOM":     func(text string) string { return "\uFEFF" + text },
		"CRLF":    func(text string) string { return strings.ReplaceAll(text, "\n", "\r\n") },
		"a title": func(text string) string { return "Issued for the gateways\n\n" + text },
	} {
		t.Run(name, func(t *testing.T) {
			roots := save(t, mangle(server.certificate))
			expect(t, get(t, newTransport(t, httpclient.TLS{CAFile: roots, CertFile: save(t, mangle(device.certificate+device.key))}), address), "hello gw-1")
			apart := httpclient.TLS{CAFile: roots, CertFile: save(t, mangle(device.certificate)), KeyFile: save(t, mangle(device.key))}
			expect(t, get(t, newTransport(t, apart), address), "hello gw-1")
		})
	}
}

func TestRenewedClientCertificateNeedsNoRestart(t *testing.T) {
	server, first, second := newIdentity(t, "server"), newIdentity(t, "first"), newIdentity(t, "second")
	address := server.serve(t, tls.RequireAnyClientCert, hello)
	files := httpclient.TLS{CAFile: save(t, server.certificate), CertFile: save(t, first.certificate+first.key)}
	transport := newTransport(t, files)
	expect(t, get(t, transport, address), "hello first")
	rigtest.Must(t, os.WriteFile(files.CertFile, []byte(second.certificate+second.key), 0o600))
	expect(t, get(t, transport, address), "hello second")
}

func TestChangedFilesNeedNoRestart(t *testing.T) {
	old, server := newIdentity(t, "old"), newIdentity(t, "server")
	address, roots := server.serve(t, tls.NoClientCert, hello), filepath.Join(t.TempDir(), "roots.pem")
	t.Setenv("SSL_CERT_FILE", roots)
	named, system := httpclient.NewReloading(httpclient.TLS{CAFile: roots}), httpclient.NewReloading(httpclient.TLS{})
	expectCode := func(transport http.RoundTripper, want string) {
		t.Helper()
		code, _, _ := strings.Cut(get(t, transport, address), ":")
		expect(t, code, want)
	}
	expectCode(named, "bad-config")
	rigtest.Must(t, os.WriteFile(roots, []byte(old.certificate), 0o600))
	expectCode(named, "untrusted-server")
	expectCode(system, "untrusted-server")
	rigtest.Must(t, os.WriteFile(roots, []byte(old.certificate+server.certificate), 0o600))
	expectCode(named, "hello")
	expectCode(system, "hello")
	rigtest.Must(t, os.WriteFile(roots, []byte(old.certificate), 0o600))
	expectCode(named, "untrusted-server")
}

func TestARefusedClientCertificateIsNamed(t *testing.T) {
	server := newIdentity(t, "server")
	address := server.serve(t, tls.RequireAnyClientCert, hello)
	transport := newTransport(t, httpclient.TLS{CAFile: save(t, server.certificate)})
	// The server's alert races with its closing the connection.
	rigtest.Eventually(t, "the refusal", func() bool {
		return get(t, transport, address) == "unreachable: "+address+" does not accept this device's client certificate (tls: certificate required)"
	})
}

func TestAMalformedProxyIsNamed(t *testing.T) {
	for value, named := range map[string]bool{"http://user:secret@proxy.test:80x": true, "proxy test": true, "proxy.test:3128": false} {
		t.Setenv("HTTPS_PROXY", value)
		why := httpclient.Explain(&url.URL{Scheme: "https", Host: "fleet.test"}, os.ErrDeadlineExceeded)
		if strings.Contains(why.Text, "HTTPS_PROXY is not a URL") != named || strings.Contains(why.Text, "secret") {
			t.Errorf("%q gave: %s", value, why.Text)
		}
	}
}

func TestBadTLSFilesAreNamed(t *testing.T) {
	one, other := newIdentity(t, "one"), newIdentity(t, "other")
	missing, notPEM, certificate := filepath.Join(t.TempDir(), "missing"), save(t, "\x30\x82"), save(t, one.certificate)
	for files, named := range map[httpclient.TLS]string{
		{CAFile: missing}: missing, {CAFile: notPEM}: notPEM, {CertFile: missing}: missing, {CertFile: certificate}: certificate,
		{CertFile: certificate, KeyFile: save(t, other.key)}: "does not match",
	} {
		if _, err := httpclient.NewTransport(files); !reason.Is(err, reason.BadConfig) || !strings.Contains(err.Error(), named) {
			t.Errorf("%+v gave %v", files, err)
		}
	}
}

func TestRedirectsNeitherDowngradeNorCircle(t *testing.T) {
	var reached atomic.Bool
	plain := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { reached.Store(true) }))
	defer plain.Close()
	server := newIdentity(t, "server")
	address := server.serve(t, tls.NoClientCert, func(out http.ResponseWriter, request *http.Request) {
		target := map[string]string{"/down": plain.URL + "/?secret", "/circle": "/circle", "/away": "https://direct.test/?secret", "/broken": "https://[secret"}
		http.Redirect(out, request, target[request.URL.Path], http.StatusFound)
	})
	transport := newTransport(t, httpclient.TLS{CAFile: save(t, server.certificate)})
	expect(t, get(t, transport, address+"/down"), "unsafe-redirect: "+address+" redirects to "+plain.URL+", which is not HTTPS")
	expect(t, get(t, transport, address+"/circle"), "unsafe-redirect: "+address+" redirects more than 10 times")
	expect(t, get(t, transport, address+"/away"), "unreachable: cannot reach https://direct.test: cannot look up direct.test: DNS knows no such host")
	expect(t, get(t, transport, address+"/broken"), "unreachable: cannot reach "+address+": failed to parse Location header")
	if reached.Load() {
		t.Error("the plain server was reached")
	}
}

func TestProxyComesFromTheEnvironment(t *testing.T) {
	transport := newTransport(t, httpclient.TLS{})
	expect(t, get(t, transport, "http://bundles.test/x"), "proxied http://bundles.test/x")
	expect(t, get(t, transport, "https://bundles.test/x"), "unreachable: the proxy for https://bundles.test answers 407 Proxy Authentication Required")
	expect(t, get(t, transport, "http://direct.test/x"), "unreachable: cannot reach http://direct.test: cannot look up direct.test: DNS knows no such host")
	transport.Proxy = http.ProxyURL(&url.URL{Scheme: "http", Host: "proxy.test", User: url.UserPassword("user", "secret")})
	expect(t, get(t, transport, "http://bundles.test/x"), "unreachable: cannot reach the proxy for http://bundles.test: cannot look up proxy.test: DNS knows no such host")
}

func TestOneFaultHasOneText(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	transport := newTransport(t, httpclient.TLS{})
	expect(t, get(t, transport, server.URL+"/?secret"), "unreachable: cannot reach "+server.URL+": the connection broke")
	server.Close()
	expect(t, get(t, transport, server.URL+"/?secret"), "unreachable: cannot reach "+server.URL+": connection refused")
}

func TestOriginAndRedact(t *testing.T) {
	for location, want := range map[string]string{
		"HTTPS://user:secret@Fleet.Test:443/a%20b?secret#secret": "https://fleet.test/a%20b",
		"http://fleet.test:443/":                                 "http://fleet.test:443/",
		"http://[::1]:80":                                        "http://[::1]",
		"https://fleet.test:8443":                                "https://fleet.test:8443",
	} {
		address, err := url.Parse(location)
		rigtest.Must(t, err)
		expect(t, httpclient.Redact(address), want)
	}
}
