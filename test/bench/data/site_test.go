//go:build bench

package data_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"pawl/test/fleettest"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

const (
	deviceID = "charger-0012345"
	// The namespace is new, so the port is free.
	address = "127.0.0.1:8443"
	// backend is where the manual's first replica listens.
	backend = "127.0.0.1:8471"
)

// setup is how devices reach the fleet.
type setup string

const (
	ownTLS            setup = "own TLS"
	clientCertificate setup = "client certificate"
	behindNginx       setup = "the manual's nginx"
)

const deviceConfig = `state_dir = "state"
allow_volatile_state = true
device_id_file = "serial-number"
trust_file = "trust.json"
boot_id_file = "boot_id"
system_conf = "system.conf"
effects_file = "stages.toml"
reboot_command = ["true"]

[fleet]
url = "https://%s"
ca_file = %q
%s
`

const nginxConf = `daemon off; user root; pid nginx.pid; error_log stderr;
events {}
http {
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	access_log off; ssl_protocols TLSv1.2 TLSv1.3;
	%s
}`

// site is the shipped server and the shipped agent, on a board with real RAUC.
type site struct {
	meter
	certificates
	setup
	board       *rig.Board
	pawl, fleet string
	adminToken  string
	stopServer  func()
}

func newSite(t *testing.T, how setup, fleetSettings string) *site {
	dir := t.TempDir()
	s := &site{
		certificates: newCertificates(t), setup: how, pawl: rigtest.Pawl(t), fleet: rigtest.Program(t, "pawl/cmd/pawl-fleet"),
		board: rigtest.NewBoard(t, rig.Options{Dir: dir, Env: []string{"PAWL_CONFIG=" + dir + "/config.toml", "PAWL_STATE_DIR="}}),
	}
	example := fleettest.Get(script.Blocks("fleet.md", "Two replicas behind nginx", "nginx"))(t)
	s.meter = isolate(t)
	s.relayBus()
	if s.startServer(); how == behindNginx {
		s.startNginx(example)
	}
	admission := `enrolment_token_file = "token"`
	if how == clientCertificate {
		admission = fmt.Sprintf("cert_file = %q\nkey_file = %[1]q", s.device)
	}
	for name, content := range map[string]string{
		"config.toml": fmt.Sprintf(deviceConfig, address, s.root, admission+"\n"+fleetSettings), "stages.toml": "effect = []", "serial-number": deviceID,
		"trust.json": s.operate("trust"), "token": s.operate("token", "create", "factory", "--role", "enrol"),
	} {
		write(t, s.board.Path(name), content)
	}
	start(t, s.onDevice("agent"))
	rigtest.Eventually(t, "the device to enrol", func() bool {
		status, _ := s.onDevice("status", "--json").Output() // It fails until the agent has made the state.
		return strings.Contains(string(status), `"reconciling": false`) && strings.Contains(string(status), `"booted"`)
	})
	return s
}

// relayBus brings the board's bus into the namespace, which has abstract sockets of its own. Other goroutines are outside it.
func (s *site) relayBus() {
	name := "@" + strings.TrimPrefix(s.board.BusAddress(), "unix:abstract=")
	listener := fleettest.Get(net.Listen("unix", name))(s.T)
	s.Cleanup(func() { listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from) // The agent says so if the bus is lost.
		to.Close()
	}
	go func() {
		for inside, err := listener.Accept(); err == nil; inside, err = listener.Accept() {
			if outside, err := net.Dial("unix", name); err == nil {
				go pass(outside, inside)
				go pass(inside, outside)
			}
		}
	}()
}

func (s *site) startServer() {
	flags := []string{"--listen", address, "--tls-cert", s.server}
	switch s.setup {
	case ownTLS:
	case clientCertificate:
		flags = append(flags, "--client-ca", s.root)
	case behindNginx:
		flags = []string{"--listen", backend, "--trusted-proxy", "127.0.0.1"}
	}
	serve := exec.CommandContext(s.Context(), s.fleet, append([]string{"serve", "--json", "--data", s.board.Path("fleet"), "--public-url", "https://" + address}, flags...)...)
	started := fleettest.Get(fleettest.Serve(serve))(s.T)
	s.adminToken += started.Founded.AdminToken
	s.stopServer = func() { _, _ = serve.Process.Kill(), serve.Wait() } // It may have ended.
	s.Cleanup(s.stopServer)
}

// startNginx runs the manual's config with one replica.
func (s *site) startNginx(example string) {
	changes := strings.NewReplacer("listen 443", "listen "+address, "server 127.0.0.1:8472;", "", "/etc/ssl/fleet/cert.pem", s.server, "/etc/ssl/fleet/key.pem", s.server)
	write(s.T, s.board.Path("nginx/nginx.conf"), fmt.Sprintf(nginxConf, changes.Replace(example)))
	nginx := exec.CommandContext(s.Context(), "/usr/sbin/nginx", "-p", s.board.Path("nginx"), "-c", "nginx.conf", "-e", "stderr")
	nginx.Cancel = func() error { return nginx.Process.Signal(syscall.SIGTERM) } // A kill would leave its worker.
	start(s.T, nginx)
	rigtest.Eventually(s.T, "nginx to listen", func() bool {
		_, err := os.Stat(s.board.Path("nginx/nginx.pid"))
		return err == nil
	})
}

func (s *site) operate(args ...string) string {
	command := exec.Command(s.fleet, args...)
	command.Env = []string{"PAWL_FLEET_URL=https://" + address, "PAWL_FLEET_TOKEN=" + s.adminToken, "PAWL_FLEET_CA_FILE=" + s.root}
	return run(s.T, command)
}

func (s *site) onDevice(args ...string) *exec.Cmd {
	command := exec.CommandContext(s.Context(), s.pawl, args...)
	command.Dir, command.Env = s.board.Path(""), s.board.Env()
	return command
}
