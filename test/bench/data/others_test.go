//go:build bench

package data_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// The other clients are Debian's. Their servers are STAND-INS that say "no update" in as few bytes as the client takes,
// so a real one costs more. The clients are told to poll every few seconds, and each poll gets a new connection,
// as it would at their default intervals.
const pollSeconds = 4

// standIn counts the requests for a path.
func standIn(t *testing.T, own certificates, pollPath string, answer http.HandlerFunc) (polls *atomic.Int64) {
	polls = new(atomic.Int64)
	server := &httptest.Server{
		Listener: fleettest.Get(net.Listen("tcp", address))(t),
		TLS:      &tls.Config{Certificates: []tls.Certificate{fleettest.Get(tls.LoadX509KeyPair(own.server, own.server))(t)}},
		Config: &http.Server{IdleTimeout: time.Second / 2, Handler: http.HandlerFunc(func(out http.ResponseWriter, request *http.Request) {
			_, _ = io.Copy(io.Discard, request.Body) // The meter shows a client that breaks off.
			if answer(out, request); strings.HasSuffix(request.URL.Path, pollPath) {
				polls.Add(1)
			}
		})},
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return polls
}

// measureOther takes the median of three polls, once the client has settled.
func measureOther(m meter, name string, polls *atomic.Int64, interval time.Duration) {
	const gap = pollSeconds * time.Second * 2 / 5
	rigtest.Eventually(m.T, name+" to settle", func() bool { return polls.Load() >= 3 })
	m.next(gap)
	before, sizes := polls.Load(), []int{m.next(gap).bytes, m.next(gap).bytes, m.next(gap).bytes}
	if seen := polls.Load() - before; seen != int64(len(sizes)) {
		m.Fatalf("%d bursts held %d polls", len(sizes), seen)
	}
	slices.Sort(sizes)
	record(m.T, result{
		what: name + ", stand-in server", measured: fmt.Sprint(sizes[1], " a poll"), scaled: fmt.Sprintf("%.3f MB at %v", perDay(sizes[1], interval), interval),
	})
}

// unpack returns a root with Debian's packages in it.
func unpack(t *testing.T, suite string, packages ...string) string {
	root := t.TempDir()
	run(t, exec.Command(checkout+"/scripts/debian-unpack", append([]string{suite, root}, packages...)...))
	write(t, root+"/dev/null", "")
	return root
}

func inRoot(t *testing.T, root, program string, args ...string) *exec.Cmd {
	command := exec.CommandContext(t.Context(), program, args...)
	command.Dir, command.Env, command.SysProcAttr = "/", []string{}, &syscall.SysProcAttr{Chroot: root}
	return command
}

func TestHawkBitUpdater(t *testing.T) {
	t.Parallel()
	// The client has no interval of its own. This is what a hawkBit server tells it by default.
	const defaultInterval = 5 * time.Minute
	const program = "/usr/bin/rauc-hawkbit-updater"
	root, own := unpack(t, "forky", "rauc-hawkbit-updater"), newCertificates(t)
	rigtest.Must(t, os.Symlink("usr/lib64", root+"/lib64"))
	write(t, root+"/etc/ssl/certs/ca-certificates.crt", string(fleettest.Get(os.ReadFile(own.root))(t)))
	write(t, root+"/updater.conf", fmt.Sprintf("[client]\nhawkbit_server = %s\nssl = true\nssl_verify = true\ntarget_name = %s\nauth_token = %s\n"+
		"bundle_download_location = /bundle.raucb\nlog_level = critical\n[device]\nmodel = charger\n", address, deviceID, strings.Repeat("0", 32)))
	m := isolate(t)
	polls := standIn(t, own, "/controller/v1/"+deviceID, func(out http.ResponseWriter, _ *http.Request) {
		out.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(out, `{"config":{"polling":{"sleep":"00:00:%02d"}}}`, pollSeconds)
	})
	start(t, inRoot(t, root, program, "--config-file", "/updater.conf"))
	version := strings.Fields(run(t, inRoot(t, root, program, "--version")))
	measureOther(m, "rauc-hawkbit-updater "+version[len(version)-1], polls, defaultInterval)
}

func TestMender(t *testing.T) {
	t.Parallel()
	const defaultInterval = 30 * time.Minute
	const program = "/usr/bin/mender"
	// tokenBytes stands for the signed token that a real server gives out.
	const tokenBytes = 800
	root, own := unpack(t, "bookworm", "mender-client", "dash"), newCertificates(t)
	// The package makes this an absolute link, which from here leads out of the root.
	rigtest.Must(t, os.Remove(root+"/var/lib/mender"))
	for name, content := range map[string]string{
		"etc/mender/mender.conf": fmt.Sprintf(`{"ServerURL": "https://%s", "ServerCertificate": "/etc/mender/ca.pem", "UpdatePollIntervalSeconds": %d,
			"InventoryPollIntervalSeconds": 28800, "RetryPollIntervalSeconds": 1}`, address, pollSeconds),
		"etc/mender/ca.pem":                                string(fleettest.Get(os.ReadFile(own.root))(t)),
		"etc/mender/artifact_info":                         "artifact_name=1.0\n",
		"var/lib/mender/device_type":                       "device_type=charger\n",
		"usr/share/mender/identity/mender-device-identity": "#!/bin/dash\necho serial=" + deviceID + "\n",
	} {
		write(t, filepath.Join(root, name), content)
	}
	m := isolate(t)
	polls := standIn(t, own, "/deployments/next", func(out http.ResponseWriter, request *http.Request) {
		switch {
		case strings.HasSuffix(request.URL.Path, "/auth_requests"):
			fmt.Fprint(out, strings.Repeat("t", tokenBytes))
		case strings.HasSuffix(request.URL.Path, "/deployments/next"):
			out.WriteHeader(http.StatusNoContent)
		}
	})
	start(t, inRoot(t, root, program, "--no-syslog", "--log-level", "error", "daemon"))
	measureOther(m, "Mender "+strings.Fields(run(t, inRoot(t, root, program, "--no-syslog", "--version")))[0], polls, defaultInterval)
}
