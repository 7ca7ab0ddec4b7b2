package server_test

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

// issue makes a certificate, which signs itself if there is no issuer.
func issue(t *testing.T, name string, issuer *tls.Certificate, lasts time.Duration) *tls.Certificate {
	key := authority.NewKey()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(lasts), IsCA: !strings.HasPrefix(name, "gw-"), BasicConstraintsValid: true,
	}
	parent, signer := template, crypto.PrivateKey(key)
	if issuer != nil {
		parent, signer = issuer.Leaf, issuer.PrivateKey
	}
	der := fleettest.Get(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer))(t)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: fleettest.Get(x509.ParseCertificate(der))(t)}
}

func pemOf(c *tls.Certificate) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]})
}

func save(t *testing.T, c *tls.Certificate) string {
	path := filepath.Join(t.TempDir(), "certificate.pem")
	key, _ := c.PrivateKey.(crypto.Signer)
	rigtest.Must(t, os.WriteFile(path, append(pemOf(c), fleettest.Get(authority.EncodeKey(key))(t)...), 0o600))
	return path
}

// enrol returns the status of an enrolment with no token.
func enrol(t *testing.T, f *fleettest.Fleet, client *http.Client, header http.Header) int {
	request := fleettest.Get(http.NewRequestWithContext(t.Context(), http.MethodPost, f.URL+protocol.EnrolPath, strings.NewReader("{}")))(t)
	request.Header = header
	header.Set("Authorization", f.NewPuppet("gw-1", nil).Authorization())
	response, err := client.Do(request)
	rigtest.Must(t, err)
	response.Body.Close()
	client.CloseIdleConnections()
	return response.StatusCode
}

func TestACertificateEnrolsOnlyTheDeviceThatItNames(t *testing.T) {
	own, factory := issue(t, "fleet", nil, time.Hour), issue(t, "factory", nil, time.Hour)
	f := fleettest.StartWith(t, server.Options{TLSCert: save(t, own), ClientCA: save(t, factory)})
	roots := x509.NewCertPool()
	roots.AddCert(own.Leaf)
	for _, c := range []struct {
		what  string
		shown *tls.Certificate
		want  int
	}{
		{"no certificate", new(tls.Certificate), http.StatusUnauthorized},
		{"another device's", issue(t, "gw-2", factory, time.Hour), http.StatusUnauthorized},
		{"a stranger's", issue(t, "gw-1", issue(t, "factory", nil, time.Hour), time.Hour), http.StatusUnauthorized},
		{"an expired one", issue(t, "gw-1", factory, -time.Hour), http.StatusUnauthorized},
		{"its own", issue(t, "gw-1", factory, time.Hour), http.StatusOK},
		{"an expired one, once it is enrolled", issue(t, "gw-1", factory, -time.Hour), http.StatusOK},
	} {
		client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{
			RootCAs: roots, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.shown, nil },
		}}}
		if got := enrol(t, f, client, http.Header{}); got != c.want {
			t.Errorf("with %s: got %d, want %d", c.what, got, c.want)
		}
	}
	refusals := fmt.Sprint(fleettest.Get(f.Audit(t.Context(), fleettest.Admin, fleet.AuditQuery{Search: "device.refuse"}))(t).Items)
	for _, cause := range []string{`is for "gw-2"`, "not of an authority that the fleet trusts", "has expired"} {
		if strings.Count(refusals, cause) != 1 {
			t.Errorf("the audit log does not say once that a certificate %s", cause)
		}
	}
}

func TestOnlyATrustedProxyIsBelieved(t *testing.T) {
	factory := issue(t, "factory", nil, time.Hour)
	for proxy, want := range map[string]int{"127.0.0.1/32": http.StatusOK, "127.0.0.9/32": http.StatusUnauthorized} {
		f := fleettest.StartWith(t, server.Options{
			ClientCA: save(t, factory), ClientCertHeader: "Client-Cert", TrustedProxies: []netip.Prefix{netip.MustParsePrefix(proxy)},
		})
		header := http.Header{"Client-Cert": {url.PathEscape(string(pemOf(issue(t, "gw-1", factory, time.Hour))))}, "X-Forwarded-For": {"127.0.0.66, 127.0.0.5"}}
		if got := enrol(t, f, http.DefaultClient, header); got != want {
			t.Errorf("trusting %s: got %d, want %d", proxy, got, want)
		}
		for _, entry := range fleettest.Get(f.Audit(t.Context(), fleettest.Admin, fleet.AuditQuery{Search: "device.enrol"}))(t).Items {
			if !strings.HasSuffix(entry.Detail, "from 127.0.0.5") {
				t.Errorf("the audit log says: %s", entry.Detail)
			}
		}
	}
}

func TestAProxyMayPassOnAChainOfCertificates(t *testing.T) {
	root := issue(t, "root", nil, time.Hour)
	factory := issue(t, "factory", root, time.Hour)
	f := fleettest.StartWith(t, server.Options{
		ClientCA: save(t, root), ClientCertHeader: "Client-Cert", TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")},
	})
	chain := append(pemOf(issue(t, "gw-1", factory, time.Hour)), pemOf(factory)...)
	if got := enrol(t, f, http.DefaultClient, http.Header{"Client-Cert": {url.PathEscape(string(chain))}}); got != http.StatusOK {
		t.Errorf("got %d", got)
	}
}

func TestALostDatabaseIsNotReplacedByANewFleet(t *testing.T) {
	f := fleettest.Start(t, "")
	f.Stop()
	rigtest.Must(t, os.Remove(filepath.Join(f.Options.Data, datadir.DatabaseFile)))
	if got := fleettest.Refusal(server.Start(t.Context(), f.Options)); got != reason.BadDatabase {
		t.Errorf("the second start: %s", got)
	}
}

func TestOfReplicasThatStartTogetherOneFoundsTheFleet(t *testing.T) {
	database, started := fleettest.Postgres(t), make(chan *server.Server)
	for range 3 {
		go func() {
			s, err := server.Start(t.Context(), server.Options{Options: datadir.Options{Data: t.TempDir(), Database: database}, Listen: "127.0.0.1:0"})
			if err != nil {
				t.Error(err)
			}
			started <- s
		}()
	}
	founders := 0
	for range 3 {
		if s := <-started; s != nil {
			if s.Bootstrapped != nil {
				founders++
			}
			rigtest.Must(t, s.Close())
		}
	}
	if founders != 1 {
		t.Errorf("%d replicas founded a fleet", founders)
	}
}
