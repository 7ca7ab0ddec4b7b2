package effects_test

import (
	"fmt"
	"net"
	"os"
	"testing"

	"pawl/test/rig/rigtest"
)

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
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	rigtest.Must(t, err)
	defer listener.Close()
	d.write("nginx/nginx.conf", fmt.Sprintf(nginxConf, listener.Addr(), service, directives))

	nginx := rigtest.Nginx(t, d.Path("nginx"), listener)
	nginx.Stderr = os.Stderr
	_, err = d.Start(nginx)
	rigtest.Must(t, err)
	return "http://" + listener.Addr().String()
}
