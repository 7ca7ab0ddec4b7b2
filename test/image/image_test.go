//go:build dist

// Package image_test builds the server's image and runs it with runc. The server, PostgreSQL, the agent
// and RAUC are real. A board's slots are files, and its bootloader is SIMULATED.
package image_test

import (
	"crypto/x509"
	"encoding/pem"
	"flag"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

const (
	checkout = "../.."
	tag      = "1.2.3-rc1"
	dataDir  = "/var/lib/pawl-fleet"
)

var (
	archs   = flag.String("archs", runtime.GOARCH, "the machines to build the image for")
	archive string
)

func TestMain(m *testing.M) {
	flag.Parse()
	dist, err := os.MkdirTemp("", "pawl-image")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dist)
	if archive, err = makeImage(dist, "022"); err != nil {
		panic(err)
	}
	fleettest.Main(m)
}

func makeImage(dist, umask string) (path string, err error) {
	build := exec.Command("sh", "-c", `umask "$0" && exec "$@"`, umask,
		"make", "-C", checkout, "image", "DIST="+dist, "VERSION=v"+tag, "HOST_ARCHS="+*archs, "SOURCE_DATE_EPOCH=1700000000")
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("make image: %w\n%s", err, output)
	}
	return filepath.Join(dist, "pawl-fleet-linux-oci.tar"), nil
}

func need(t *testing.T, tools ...string) {
	t.Helper()
	for _, tool := range tools {
		if _, err := exec.LookPath(tool); err != nil {
			rigtest.Unavailable(t, tool+" is not installed")
		}
	}
}

// run runs a command in dir, and returns all that it printed.
func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	command := exec.Command(argv[0], argv[1:]...)
	command.Dir = dir
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func read(t *testing.T, path string) string {
	t.Helper()
	return string(fleettest.Get(os.ReadFile(path))(t))
}

func expectIn(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// newVolume begins as the image's directory, with its owner, as an engine's named volume does.
func (u unpacked) newVolume(t *testing.T) map[string]string {
	volume := filepath.Join(t.TempDir(), "volume")
	run(t, u.dir, "cp", "-a", u.path(dataDir), volume)
	return map[string]string{dataDir: volume}
}

func TestACampaignRunsFromTheImage(t *testing.T) {
	for arch := range strings.FieldsSeq(*archs) {
		t.Run(arch, func(t *testing.T) {
			image := unpack(t, arch)
			given := options{volumes: image.newVolume(t)}
			first := image.start(t, given)
			o := newOperator(t, "http://"+first.address(), adminToken(first))
			first.expectConfined()
			expectIn(t, first.exec("--version"), "1.2.3~rc1")
			o.upload("2.0")

			t.Log("The next container has the fleet of one that was killed.")
			first.signal("KILL")
			second := image.start(t, given)
			o.url = "http://" + second.address()
			o.update("gw-1", "2.0")

			second.exec("backup", "backup", "--data", dataDir)
			o.fleet("restore", given.volumes[dataDir]+"/backup", "--data", "restored")
			if code := second.signal("TERM"); code != 0 {
				t.Errorf("the server ended with %d", code)
			}
		})
	}
}

func TestTheServerTrustsPublicAuthoritiesAndAMountedOne(t *testing.T) {
	image := unpack(t, runtime.GOARCH)
	var names []string
	for block, rest := pem.Decode([]byte(read(t, image.path("etc/ssl/certs/ca-certificates.crt")))); block != nil; block, rest = pem.Decode(rest) {
		names = append(names, fleettest.Get(x509.ParseCertificate(block.Bytes))(t).Subject.CommonName)
	}
	expectIn(t, strings.Join(names, "\n"), "ISRG Root X1", "Amazon Root CA 1", "DigiCert Global Root G2")

	receiver := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	given := options{volumes: image.newVolume(t)}
	server := image.start(t, given)
	o := newOperator(t, "http://"+server.address(), adminToken(server))
	o.fleet("webhook", "add", "pager", receiver.URL)
	refusal, _ := o.command("webhook", "test", "pager").CombinedOutput()
	expectIn(t, string(refusal), "unknown authority")
	server.signal("TERM")

	company := filepath.Join(t.TempDir(), "company.pem")
	rigtest.Must(t, os.WriteFile(company, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: receiver.Certificate().Raw}), 0o644))
	given.readOnly = map[string]string{"/etc/ssl/certs/company.pem": company}
	o.url = "http://" + image.start(t, given).address()
	o.fleet("webhook", "test", "pager")
}

func TestSameCommitGivesTheSameImage(t *testing.T) {
	if again := fleettest.Get(makeImage(t.TempDir(), "077"))(t); read(t, again) != read(t, archive) {
		t.Error("two builds of one commit differ")
	}
}
