package effects_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"testing"

	"pawl/test/rig/rigtest"
)

const nginxProgram = "/usr/sbin/nginx"

// nginxConf caches by URL whatever a request's headers say, as nginx does.
const nginxConf = `daemon off; user root; pid nginx.pid; error_log stderr;
events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	proxy_cache_path cache keys_zone=all:1m;
	server {
		listen %s;
		location / { proxy_pass %s; proxy_cache all; proxy_cache_valid 200 404 1h; %s }
	}
}`

// behindNginx starts a caching nginx on the board, in front of a service, and returns its URL.
func (d device) behindNginx(t *testing.T, service, directives string) string {
	t.Helper()
	if _, err := os.Stat(nginxProgram); err != nil {
		rigtest.Unavailable(t, "this test needs Debian's nginx: run make packages")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rigtest.Must(t, err)
	defer listener.Close()
	socket, err := listener.(*net.TCPListener).File()
	rigtest.Must(t, err)
	defer socket.Close()
	d.write("nginx/nginx.conf", fmt.Sprintf(nginxConf, listener.Addr(), service, directives))

	// It inherits the socket, so no other test can take the port and requests wait for it to start.
	nginx := exec.Command(nginxProgram, "-p", d.Path("nginx"), "-c", "nginx.conf", "-e", "stderr")
	nginx.Env, nginx.ExtraFiles, nginx.Stderr = []string{"NGINX=3;"}, []*os.File{socket}, os.Stderr
	_, err = d.Start(nginx)
	rigtest.Must(t, err)
	return "http://" + listener.Addr().String()
}
