package hawkbit_test

import (
	"crypto"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func polls(c *fleettest.Controller) int { return c.Send(http.MethodGet, "", "").Status }

func TestOnlyItsOwnCredentialSpeaksForADevice(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	own, other, gateway := f.Controller("gw-1", "1.0"), f.Controller("gw-2", "1.0"), f.Token("shared", fleet.Gateway)
	f.Launch("2.0", fleet.Spec{Selector: "id=gw-1"})
	action, download := own.Offer()
	token := strings.TrimPrefix(own.Authorization, "TargetToken ")
	routes := []string{"GET " + own.Base, "PUT " + own.Base + "/configData", "GET " + action, "POST " + action + "/feedback", "GET " + download}
	for _, authorization := range []string{
		"", "TargetToken", other.Authorization, "Bearer " + token, "GatewayToken " + token, "TargetToken " + gateway,
		"GatewayToken " + f.AdminToken, "GatewayToken " + f.EnrolmentToken, "Bearer " + f.AdminToken,
	} {
		for _, route := range routes {
			method, target, _ := strings.Cut(route, " ")
			refused(t, route+" with "+authorization, f.NewController(own.ID, authorization).Send(method, target, fleettest.Feedback("closed", "failure")), 401, unauthenticated)
		}
	}
	same(t, "an unknown id with a target token", polls(f.NewController("gw-3", own.Authorization)), 401)
	refused(t, "another tenant", own.Send(http.MethodGet, strings.Replace(own.Base, "DEFAULT", "other", 1), ""), 401, unauthenticated)
	own.Must(http.MethodGet, strings.Replace(own.Base, "DEFAULT", "default", 1), "")
	same(t, "devices", fleettest.Get(f.Overview(t.Context(), admin))(t).Devices, 2)

	for _, route := range routes[2:] {
		method, target, _ := strings.Cut(strings.Replace(route, "/gw-1/", "/gw-2/", 1), " ")
		refused(t, "another device's "+route, other.Send(method, target, fleettest.Feedback("closed", "failure")), 404, entityNotFound)
	}
	same(t, "the offer after all that", f.NewController(own.ID, "GatewayToken "+gateway).Poll().Deployment, action)

	f.Puppet("agent-1", nil)
	refused(t, "a gateway token for an agent", f.NewController("agent-1", "GatewayToken "+gateway).Send(http.MethodGet, "", ""), 403, noPermission)
	fleettest.Get(f.Devices.Revoke(t.Context(), admin, own.ID, fleet.RevokeRequest{}))(t)
	same(t, "a revoked device", []int{polls(own), polls(f.NewController(own.ID, "GatewayToken "+gateway)), own.Send(http.MethodGet, download, "").Status}, []int{401, 401, 401})
}

func TestADevicesTokenIsNoOperators(t *testing.T) {
	t.Parallel()
	f := start(t, "")
	for _, secret := range []string{f.Token("shared", fleet.Gateway), strings.TrimPrefix(f.Controller("gw-1", "1.0").Authorization, "TargetToken ")} {
		for _, path := range []string{"/api/v1/me", "/api/v1/devices", "/metrics"} {
			same(t, path, f.NewController("", "Bearer "+secret).Send(http.MethodGet, f.URL+path, "").Status, 401)
		}
		same(t, "the console", fleettest.Refusal(f.Sessions.SignIn(t.Context(), secret, fleettest.Loopback)), reason.Unauthenticated)
	}
}

func TestTheAPIIsOffWithoutATenant(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	reply := f.NewController("gw-1", "GatewayToken "+f.Token("shared", fleet.Gateway)).Send(http.MethodGet, "", "")
	same(t, "the answer", []any{reply.Status, strings.Contains(reply.Body, "--hawkbit-tenant")}, []any{404, true})
	same(t, "devices", fleettest.Get(f.Overview(t.Context(), admin))(t).Devices, 0)
}

// No timer runs here, so the other replica has only the database's announcement.
func TestTwoReplicasAgreeOnTokensAndActions(t *testing.T) {
	t.Parallel()
	database := fleettest.Postgres(t)
	one, other := startStill(t, database), startStill(t, database)
	onBoth := func(authorization string) (a, b *fleettest.Controller) {
		return one.NewController("gw-1", authorization), other.NewController("gw-1", authorization)
	}
	a, b := onBoth("GatewayToken " + one.Token("shared", fleet.Gateway))
	b.Poll()
	a.Tell("1.0")
	one.Launch("2.0", fleet.Spec{})
	action, download := a.Offer()
	b.Must(http.MethodGet, strings.TrimPrefix(download, a.Base), "")
	a.Must(http.MethodPost, action+"/feedback", fleettest.Feedback("closed", "success"))
	b.Tell("2.0")
	same(t, "successes", one.Show("release-2.0").Total.Succeeded, 1)
	same(t, "the offers", a.Poll().Deployment+b.Poll().Deployment, "")

	fleettest.Get(one.Tokens.Revoke(t.Context(), admin, "shared"))(t)
	same(t, "a revoked token", polls(a), 401)
	same(t, "its change on the other replica", b.Send(http.MethodPut, "/configData", `{"data":{"version":"9"}}`).Status, 401)
	rigtest.Eventually(t, "the other replica to refuse its polls", func() bool { return polls(b) == 401 })

	brief := fleet.TokenRequest{Name: "brief", Role: fleet.Gateway, Secret: "held-by-the-devices", ExpiresAt: time.Now().Add(time.Hour)}
	fleettest.Get(one.Tokens.Create(t.Context(), admin, brief))(t)
	a, b = onBoth("GatewayToken " + brief.Secret)
	same(t, "an adopted secret", []int{polls(b), polls(a)}, []int{200, 200})
	one.Skip(time.Hour)
	other.Skip(time.Hour)
	same(t, "an expired one", []int{polls(b), polls(a)}, []int{401, 401})
}

func TestARestoreSuspendsAGatewayToken(t *testing.T) {
	t.Parallel()
	f, backup, into := start(t, ""), t.TempDir(), datadir.Options{Data: t.TempDir(), Database: fleettest.Postgres(t)}
	gateway := "GatewayToken " + f.Token("shared", fleet.Gateway)
	f.NewController("gw-1", gateway).Poll()
	fleettest.Get(datadir.Backup(t.Context(), f.Options.Options, backup))(t)
	fleettest.Get(datadir.Restore(t.Context(), backup, into, false))(t)
	one, other := startStill(t, into.Database), startStill(t, into.Database)
	onBoth := func() []int {
		return []int{polls(other.NewController("gw-1", gateway)), polls(one.NewController("gw-1", gateway))}
	}
	same(t, "after the restore", onBoth(), []int{401, 401})
	one.Secrets = f.Secrets
	one.HandOver()
	same(t, "after the handover", onBoth(), []int{401, 401})
	fleettest.Get(one.Tokens.Keep(t.Context(), admin, "shared"))(t)
	same(t, "once it is kept", onBoth(), []int{200, 200})
}

func TestACertificateSpeaksForTheDeviceThatItNames(t *testing.T) {
	t.Parallel()
	own, factory := issue(t, "fleet", nil, time.Hour), issue(t, "factory", nil, time.Hour)
	f := fleettest.StartWith(t, server.Options{TLSCert: save(t, own), ClientCA: save(t, factory), HawkbitTenant: fleettest.Tenant})
	roots := x509.NewCertPool()
	roots.AddCert(own.Leaf)
	showing := func(id statement.DeviceID, shown *tls.Certificate) *fleettest.Controller {
		c := f.NewController(id, "")
		c.Client.Transport = &http.Transport{DisableKeepAlives: true, TLSClientConfig: &tls.Config{
			RootCAs: roots, GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return shown, nil },
		}}
		return c
	}
	c := showing("gw-1", issue(t, "gw-1", factory, time.Hour))
	c.Poll()
	f.Launch("2.0", fleet.Spec{})
	links := fetch[ddiDeploymentBase](t, c, c.Tell("1.0").Poll().Deployment).Deployment.Chunks[0].Artifacts[0].Links
	same(t, "the link is for HTTPS", links.DownloadHTTP == nil && strings.HasPrefix(links.Download.Href, "https://"), true)
	c.Install()
	for what, shown := range map[string]*tls.Certificate{
		"none": new(tls.Certificate), "another device's": issue(t, "gw-2", factory, time.Hour), "an expired one": issue(t, "gw-1", factory, -time.Hour),
		"a stranger's": issue(t, "gw-1", issue(t, "factory", nil, time.Hour), time.Hour),
	} {
		same(t, what, polls(showing("gw-1", shown)), 401)
	}
}

// issue makes a certificate, which signs itself if there is no issuer.
func issue(t *testing.T, name string, issuer *tls.Certificate, lasts time.Duration) *tls.Certificate {
	key := authority.NewKey()
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotAfter: time.Now().Add(lasts), IsCA: issuer == nil, BasicConstraintsValid: true,
	}
	parent, signer := template, crypto.PrivateKey(key)
	if issuer != nil {
		parent, signer = issuer.Leaf, issuer.PrivateKey
	}
	der := fleettest.Get(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer))(t)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: fleettest.Get(x509.ParseCertificate(der))(t)}
}

func save(t *testing.T, c *tls.Certificate) string {
	path, content := filepath.Join(t.TempDir(), "certificate.pem"), pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]})
	key, _ := c.PrivateKey.(crypto.Signer)
	rigtest.Must(t, os.WriteFile(path, append(content, fleettest.Get(authority.EncodeKey(key))(t)...), 0o600))
	return path
}
