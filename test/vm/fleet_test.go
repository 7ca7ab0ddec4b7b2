//go:build vm

package vm

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/client"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// fleetServer is the shipped server on loopback. The test acts on it through the
// operator's commands, and watches it through its API.
type fleetServer struct {
	program, port          string
	certificate, trustFile string
	api                    *client.Client
}

func startFleet(t *testing.T) *fleetServer {
	dir := t.TempDir()
	certificate, key := selfSigned(t)
	f := &fleetServer{program: rigtest.Program(t, "pawl/cmd/pawl-fleet"), certificate: certificate}
	certificateFile := write(t, filepath.Join(dir, "cert.pem"), certificate, 0o644)
	serve := exec.Command(f.program, "serve", "--json", "--data", filepath.Join(dir, "data"), "--listen", "127.0.0.1:0",
		"--tls-cert", certificateFile, "--tls-key", write(t, filepath.Join(dir, "key.pem"), key, 0o600))
	serve.Stderr, serve.SysProcAttr = t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	started, err := fleettest.Serve(serve)
	rigtest.Must(t, err)
	t.Cleanup(func() {
		_ = serve.Process.Kill() // It may have failed.
		_ = serve.Wait()
	})

	_, f.port, err = net.SplitHostPort(started.Listen)
	rigtest.Must(t, err)
	f.trustFile = started.Founded.TrustFile
	access := client.Options{URL: "https://" + started.Listen, Token: started.Founded.AdminToken, CAFile: certificateFile}
	t.Setenv("PAWL_FLEET_URL", access.URL)
	t.Setenv("PAWL_FLEET_TOKEN", access.Token)
	t.Setenv("PAWL_FLEET_CA_FILE", access.CAFile)
	f.api, err = client.New(access)
	rigtest.Must(t, err)
	return f
}

// selfSigned makes a certificate for the server as the test and as the guest know it.
func selfSigned(t *testing.T) (certificate, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rigtest.Must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "fleet"}, IPAddresses: []net.IP{net.ParseIP("127.0.0.1"), net.ParseIP(fleetAddress)},
		NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(0, 0, 1), IsCA: true, BasicConstraintsValid: true,
	}
	encoded, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	rigtest.Must(t, err)
	encodedKey, err := authority.EncodeKey(private)
	rigtest.Must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: encoded})), string(encodedKey)
}

func (f *fleetServer) operate(t *testing.T, args ...string) []byte {
	t.Helper()
	return run(t, f.program, args...)
}

// provisioning is what a factory image needs to enrol.
func (f *fleetServer) provisioning(t *testing.T) files {
	var token fleet.Token
	rigtest.Must(t, json.Unmarshal(f.operate(t, "token", "create", "factory", "--role", "enrol", "--json"), &token))
	trust, err := os.ReadFile(f.trustFile)
	rigtest.Must(t, err)
	return files{"etc/pawl/trust.json": string(trust), "etc/pawl/enrolment-token": token.Secret, "etc/pawl/fleet-ca.pem": f.certificate}
}

// rollOut uploads a release and starts a campaign with a name such as v2.0.
func (f *fleetServer) rollOut(t *testing.T, r release, flags ...string) {
	t.Helper()
	if version := r.Manifest.Version; !r.streamed {
		// An upload keeps the manifest hash of a bundle that a campaign uses.
		f.operate(t, "bundle", "register", "https://127.0.0.1/"+version, "--sha256", string(r.SHA256), "--size", fmt.Sprint(r.Size),
			"--version", version, "--manifest-hash="+string(r.manifestHash))
		f.operate(t, "campaign", "create", "pin-"+version, "--bundle", version, "--selector", "id=nobody")
	}
	f.operate(t, "bundle", "upload", r.Path)
	f.operate(t, append([]string{"campaign", "create", "v" + r.Manifest.Version, "--bundle", r.Manifest.Version, "--selector", "all", "--waves", "100"}, flags...)...)
}

// status is the device's last report, which is empty before the first.
func (f *fleetServer) status(t *testing.T) protocol.Status {
	t.Helper()
	device, err := f.api.Device(t.Context(), deviceID)
	if reason.Is(err, reason.NotFound) || err == nil && device.Status == nil {
		return protocol.Status{}
	}
	rigtest.Must(t, err)
	return *device.Status
}

func (f *fleetServer) expectCampaign(t *testing.T, version string, want rollout.State) {
	t.Helper()
	campaign, err := f.api.AwaitCampaign(t.Context(), "v"+version, rigtest.Timeout)
	if err != nil || campaign.State != want {
		t.Errorf("campaign v%s is %s (%v), want %s", version, campaign.State, err, want)
	}
}
