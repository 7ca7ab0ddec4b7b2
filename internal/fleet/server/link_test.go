package server_test

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"testing"
	"time"

	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/config"
	"pawl/internal/device/hook/trial"
	"pawl/internal/fleet"
	"pawl/internal/fleet/server"
	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// resumes makes a request on a connection of its own.
func resumes(t *testing.T, transport http.RoundTripper, f *fleettest.Fleet) bool {
	request := fleettest.Get(http.NewRequestWithContext(t.Context(), http.MethodGet, f.URL+"/healthz", nil))(t)
	request.Close = true
	response, err := transport.RoundTrip(request)
	rigtest.Must(t, err)
	defer response.Body.Close()
	return response.TLS.DidResume
}

func TestASessionIsResumedWhereverTheTLSKeyIsTheSame(t *testing.T) {
	root := issue(t, "root", nil, time.Hour)
	own := server.Options{TLSCert: save(t, issue(t, "fleet", root, time.Hour))}
	first, second := fleettest.StartWith(t, own), fleettest.StartWith(t, own)
	rekeyed := fleettest.StartWith(t, server.Options{TLSCert: save(t, issue(t, "fleet", root, time.Hour))})
	device := httpclient.NewReloading(httpclient.TLS{CAFile: save(t, root)})
	if resumes(t, device, first) || !resumes(t, device, first) || !resumes(t, device, second) || resumes(t, device, rekeyed) {
		t.Error("TLS 1.3 is not resumed with just the servers that share a key")
	}
	old := fleettest.Get(httpclient.NewTransport(httpclient.TLS{CAFile: save(t, root)}))(t)
	old.TLSClientConfig.MaxVersion, old.TLSClientConfig.ClientSessionCache = tls.VersionTLS12, tls.NewLRUClientSessionCache(1)
	if resumes(t, old, first) || !resumes(t, old, first) || resumes(t, old, second) {
		t.Error("TLS 1.2 is not resumed with just the process that began it")
	}
}

func TestATicketNeitherCarriesNorStandsForAClientCertificate(t *testing.T) {
	own, factory := issue(t, "fleet", nil, time.Hour), issue(t, "factory", nil, time.Hour)
	f := fleettest.StartWith(t, server.Options{TLSCert: save(t, own), ClientCA: save(t, factory)})
	shown, roots, sessions := issue(t, "gw-1", factory, time.Hour), x509.NewCertPool(), tls.NewLRUClientSessionCache(1)
	shown.Certificate = append(shown.Certificate, factory.Certificate...)
	roots.AddCert(own.Leaf)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{*shown}, ClientSessionCache: sessions}}
	if resumes(t, transport, f) || !resumes(t, transport, f) {
		t.Fatal("the session is not resumed")
	}
	session, _ := sessions.Get("127.0.0.1")
	if ticket, _, err := session.ResumptionState(); err != nil || len(ticket) >= len(shown.Leaf.Raw) {
		t.Errorf("the ticket has %d bytes, and the certificate %d (%v)", len(ticket), len(shown.Leaf.Raw), err)
	}
	if got := enrol(t, f, &http.Client{Transport: transport}, http.Header{}); got != http.StatusUnauthorized {
		t.Errorf("an enrolment in a resumed session: %d", got)
	}
}

func TestAHawkbitClientShowsItsCertificateOnEachConnection(t *testing.T) {
	own, factory := issue(t, "fleet", nil, time.Hour), issue(t, "factory", nil, time.Hour)
	f := fleettest.StartWith(t, server.Options{TLSCert: save(t, own), ClientCA: save(t, factory), HawkbitTenant: "DEFAULT"})
	identity := save(t, issue(t, "gw-1", factory, time.Hour))
	client := &http.Client{Transport: httpclient.NewReloading(httpclient.TLS{CAFile: save(t, own), CertFile: identity, KeyFile: identity})}
	for connection := range 3 {
		request := fleettest.Get(http.NewRequestWithContext(t.Context(), http.MethodGet, f.URL+"/DEFAULT/controller/v1/gw-1", nil))(t)
		request.Close = true
		response, err := client.Do(request)
		rigtest.Must(t, err)
		if rigtest.Must(t, response.Body.Close()); response.StatusCode != http.StatusOK {
			t.Errorf("the poll on connection %d: %s", connection+1, response.Status)
		}
	}
}

// reporting is a device that says what a puppet would.
type reporting struct {
	uplink.Device
	status protocol.Status
}

func (d reporting) Status(context.Context) (protocol.Status, error)           { return d.status, nil }
func (reporting) Held(context.Context) (bool, error)                          { return false, nil }
func (reporting) SetHold(context.Context, *reason.Reason) error               { return nil }
func (reporting) Proof(context.Context) (protocol.Proof, error)               { return protocol.Proof{}, nil }
func (reporting) LedgerDetail(context.Context, string) *protocol.LedgerDetail { return nil }
func (reporting) Log(context.Context, uint64, int) (protocol.Log, error) {
	return protocol.Log{ID: "log"}, nil
}

func (reporting) SubmitWithNotes(context.Context, []byte, string, *protocol.Notes) (reason.Entry, error) {
	return reason.Entry{Decision: reason.Accepted}, nil
}

func TestADeviceWithACertificateEnrolsResumesHurriesAndIsRevoked(t *testing.T) {
	own, factory := issue(t, "fleet", nil, time.Hour), issue(t, "factory", nil, time.Hour)
	f := fleettest.StartWith(t, server.Options{TLSCert: save(t, own), ClientCA: save(t, factory)})
	identity, board := save(t, issue(t, "gw-1", factory, time.Hour)), fleettest.Get(trial.NewDevice(t.Context()))(t)
	link := fleettest.Get(uplink.New(uplink.Options{
		Config:   config.Fleet{URL: f.URL, CAFile: save(t, own), CertFile: identity, KeyFile: identity, PollInterval: "6h"},
		StateDir: "/state", Device: reporting{status: f.NewPuppet("gw-1", nil).Status}, FS: board.Disk, Clock: board, Random: rand.Reader,
	}))(t)
	// checkIn starts on a new connection, and tells of each handshake whether it was resumed.
	checkIn := func() (handshakes string, pause time.Duration, err error) {
		resumes(t, link.Client().Transport, f)
		pause, err = link.CheckIn(httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{TLSHandshakeDone: func(state tls.ConnectionState, _ error) {
			handshakes += map[bool]string{true: "resumed ", false: "full "}[state.DidResume]
		}}))
		return strings.TrimSpace(handshakes), pause, err
	}
	if handshakes, pause, err := checkIn(); handshakes != "resumed full" || pause < 4*time.Hour || err != nil {
		t.Fatalf("the enrolment: %s, then a pause of %v (%v)", handshakes, pause, err)
	}
	f.Launch("2.0", fleet.Spec{})
	if handshakes, pause, err := checkIn(); handshakes != "resumed" || pause > time.Hour || err != nil {
		t.Errorf("in a rollout: %s, then a pause of %v (%v)", handshakes, pause, err)
	}
	rigtest.Must(t, os.WriteFile(identity, fleettest.Get(os.ReadFile(save(t, issue(t, "gw-1", factory, 2*time.Hour))))(t), 0o600))
	if resumes(t, link.Client().Transport, f) {
		t.Error("a session outlives its client certificate's file")
	}
	fleettest.Get(f.Devices.Revoke(t.Context(), fleettest.Admin, "gw-1", fleet.RevokeRequest{}))(t)
	if handshakes, _, err := checkIn(); handshakes != "resumed" || !reason.Is(err, reason.DeviceRevoked) {
		t.Errorf("once it is revoked: %s (%v)", handshakes, err)
	}
}
