package deployment_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-json-experiment/json"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
	"pawl/test/script"
)

// Both names are of loopback and share one port, so that only the name tells the hosts apart.
const fleetHostName, bundleHostName = "127.0.0.1", "localhost"

// nginxConf surrounds the manual's part, and adds the host of the bundles.
const nginxConf = `daemon off; user root; worker_processes 2; pid nginx.pid; error_log stderr;
events {}
http {
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	log_format requests escape=json
		'{"Path":"$uri","Bytes":$request_length,"Status":"$status","Upstreams":"$upstream_addr","Authorization":"$http_authorization"}';
	access_log access.log requests;
	%s
	server {
		listen %s ssl; server_name %s; ssl_certificate %s; ssl_certificate_key %s;
		access_log off;
		location / { proxy_pass %s; }
	}
}`

type nginx struct {
	t              *testing.T
	dir            string
	listener       *net.TCPListener
	fleet, bundles host
}

// newNginx only takes a port, which the replicas must know before nginx can know theirs.
func newNginx(t *testing.T) *nginx {
	n := &nginx{t: t, dir: t.TempDir(), listener: fleettest.Get(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))(t)}
	t.Cleanup(func() { n.listener.Close() })
	_, port, _ := net.SplitHostPort(n.listener.Addr().String()) // A listener has one.
	n.fleet, n.bundles = newHost(t, fleetHostName, port), newHost(t, bundleHostName, port)
	return n
}

// start runs the manual's config, with only its addresses, name and files changed.
func (n *nginx) start(replicas []replica, bundleOrigin string) {
	address := n.listener.Addr().String()
	changes := []string{
		"listen 443", "listen " + address, "fleet.example.com", fleetHostName,
		"/etc/ssl/fleet/cert.pem", n.fleet.certificateFile, "/etc/ssl/fleet/key.pem", n.fleet.keyFile,
	}
	for _, each := range replicas {
		changes = append(changes, each.exampleAddress, each.address)
	}
	example := fleettest.Get(script.Blocks(page, section, "nginx"))(n.t)
	for i := 0; i < len(changes); i += 2 {
		if !strings.Contains(example, changes[i]) {
			n.t.Fatalf("the manual's config for nginx lacks %q", changes[i])
		}
	}
	conf := fmt.Sprintf(nginxConf, strings.NewReplacer(changes...).Replace(example), address, bundleHostName, n.bundles.certificateFile, n.bundles.keyFile, bundleOrigin)
	rigtest.Must(n.t, os.WriteFile(filepath.Join(n.dir, "nginx.conf"), []byte(conf), 0o644))

	command := rigtest.Nginx(n.t, n.dir, n.listener)
	command.Stderr, command.SysProcAttr = n.t.Output(), &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	rigtest.Must(n.t, command.Start())
	n.t.Cleanup(func() {
		_, _ = command.Process.Signal(syscall.SIGTERM), command.Wait() // A kill would leave its workers.
	})
}

// request is one to the fleet, in nginx's own log.
type request struct {
	Path, Status, Authorization string
	Bytes                       int64
	// Upstreams are the replicas that were tried. The last has answered.
	Upstreams string
}

func (r request) replica() string { return r.Upstreams[strings.LastIndexByte(r.Upstreams, ' ')+1:] }

func (n *nginx) requests() (all []request) {
	for line := range strings.Lines(read(n.t, filepath.Join(n.dir, "access.log"))) {
		if strings.HasSuffix(line, "\n") { // nginx may be writing the last.
			var r request
			rigtest.Must(n.t, json.Unmarshal([]byte(line), &r))
			all = append(all, r)
		}
	}
	return all
}

// served counts a replica's successful answers below a path.
func (n *nginx) served(replica, path string) (count int) {
	for _, r := range n.requests() {
		if r.replica() == replica && strings.HasPrefix(r.Path, path) && strings.HasPrefix(r.Status, "2") {
			count++
		}
	}
	return count
}

// uploadedTo returns the replica that took a request of more than this size.
func (n *nginx) uploadedTo(size int64) string {
	for _, r := range n.requests() {
		if r.Bytes > size {
			return r.replica()
		}
	}
	return ""
}
