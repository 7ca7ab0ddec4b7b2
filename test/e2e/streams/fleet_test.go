package streams_test

import (
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	fleetserver "pawl/internal/fleet/server"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// rollOut has a fleet order a stream. Its proxy takes clients as told, and hands requests for
// bundles to divert if that is not nil. The device has a client certificate.
func (d device) rollOut(bundle, hash string, clients tls.ClientAuthType, divert http.HandlerFunc) (*fleettest.Fleet, *server) {
	f := fleettest.Start(d, "")
	return f, d.rollOutFrom(f, bundle, hash, clients, divert)
}

func (d device) rollOutFrom(f *fleettest.Fleet, bundle, hash string, clients tls.ClientAuthType, divert http.HandlerFunc) *server {
	forward := httputil.NewSingleHostReverseProxy(fleettest.Get(url.Parse(f.URL))(d))
	forward.ErrorLog = log.New(io.Discard, "", 0) // The agent cuts its polls short.
	proxy := serveHTTPS(d.T, clients, refusingRAUC(func(w http.ResponseWriter, r *http.Request) {
		if divert != nil && strings.HasPrefix(r.URL.Path, protocol.BundlePath) {
			divert(w, r)
			return
		}
		forward.ServeHTTP(w, r)
	}))
	d.write("trust.json", string(fleettest.Get(json.Marshal(fleettest.Get(f.Authority.Trust(d.Context(), fleettest.Admin))(d)))(d)))
	d.write("ca.pem", proxy.certificate())
	d.write("token", f.EnrolmentToken)
	d.run("openssl", "req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=gw-1", "-keyout", d.path("key.pem"), "-out", d.path("cert.pem"))
	d.start(noRoom + `ca_file = "ca.pem"
[fleet]
url = "` + proxy.URL + `"
enrolment_token_file = "token"
ca_file = "ca.pem"
cert_file = "cert.pem"
key_file = "key.pem"`)

	content := fleettest.Get(os.Open(bundle))(d)
	defer content.Close()
	uploaded := fleettest.Get(f.Bundles.Upload(d.Context(), fleettest.Admin, fleet.BundleInfo{}, content))(d)
	if uploaded.ManifestHash != digest.SHA256(hash) {
		d.Fatalf("the fleet read the manifest hash %q, and RAUC %q", uploaded.ManifestHash, hash)
	}
	fleettest.Get(f.Campaigns.Create(d.Context(), fleettest.Admin, fleet.Spec{Name: "two", Bundle: uploaded.SHA256, Selector: "all", Waves: []int{100}}))(d)
	return proxy
}

func awaitRAUC(t *testing.T, at *server) *http.Request {
	rigtest.Eventually(t, "RAUC's request", func() bool { return len(at.seen(fromRAUC)) > 0 })
	return at.seen(fromRAUC)[0]
}

func TestRAUCGetsATimedPassAndTheKeyOnlyWhereItIsNeeded(t *testing.T) {
	requireStreaming(t)
	bundle, hash := verityBundle(t)
	for clients, needsKey := range map[tls.ClientAuthType]bool{tls.RequestClientCert: false, tls.RequireAnyClientCert: true} {
		t.Run(clients.String(), func(t *testing.T) {
			d := newDevice(t, rig.Options{})
			f, proxy := d.rollOut(bundle, hash, clients, nil)
			asked := awaitRAUC(t, proxy)
			if hasKey := len(asked.TLS.PeerCertificates) > 0; hasKey != needsKey {
				t.Errorf("RAUC had the key: %t", hasKey)
			}
			again := func() int {
				request := fleettest.Get(http.NewRequestWithContext(t.Context(), http.MethodGet, f.URL+asked.URL.Path, nil))(t)
				request.Header.Set("Authorization", asked.Header.Get("Authorization"))
				response, err := http.DefaultClient.Do(request)
				rigtest.Must(t, err)
				defer response.Body.Close()
				return response.StatusCode
			}
			d.await("the attempt to be given back", func(s protocol.Status) bool {
				return len(s.Attempts) == 1 && s.Desired.AttemptsLeft > 0 && s.Hold != nil
			})
			today := again()
			f.Skip(25 * time.Hour)
			if tomorrow := again(); today != http.StatusOK || tomorrow != http.StatusUnauthorized {
				t.Errorf("RAUC's pass gets %d today and %d tomorrow", today, tomorrow)
			}
		})
	}
}

func TestNeitherPassNorKeyFollowsARedirect(t *testing.T) {
	requireStreaming(t)
	d := newDevice(t, rig.Options{})
	bundle, hash := verityBundle(t)
	cdn := serveHTTPS(t, tls.RequestClientCert, refusingRAUC(serving(bundle)))
	_, proxy := d.rollOut(bundle, hash, tls.RequestClientCert, redirecting(cdn.URL+"/2.0.raucb"))
	awaitRAUC(t, cdn)
	identified := cdn.seen(func(r *http.Request) bool {
		return r.Header.Get("Authorization") != "" || len(r.TLS.PeerCertificates) > 0
	})
	if len(identified) > 0 || len(proxy.seen(fromRAUC)) > 0 {
		t.Errorf("%d requests to the other host had the pass or the key, and RAUC met the redirect %d times", len(identified), len(proxy.seen(fromRAUC)))
	}
}

func TestRAUCIsGivenNoLinkToABucket(t *testing.T) {
	requireStreaming(t)
	d := newDevice(t, rig.Options{})
	bundle, hash := verityBundle(t)
	f := fleettest.StartWith(t, fleetserver.Options{Options: datadir.Options{Bucket: fleettest.NewBucket(t).Options}})
	asked := awaitRAUC(t, d.rollOutFrom(f, bundle, hash, tls.NoClientCert, nil))
	again := fleettest.Get(http.NewRequestWithContext(t.Context(), asked.Method, f.URL+asked.URL.Path, nil))(t)
	again.Header = asked.Header
	response, err := http.DefaultTransport.RoundTrip(again)
	rigtest.Must(t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusPartialContent {
		t.Errorf("RAUC's request for %s gets %s", asked.Header.Get("Range"), response.Status)
	}
	d.expectUntold("X-Amz")
}
