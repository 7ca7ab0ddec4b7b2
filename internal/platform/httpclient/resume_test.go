package httpclient_test

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptrace"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sys/unix"

	"pawl/internal/platform/httpclient"
	"pawl/test/rig/rigtest"
)

func send(ctx context.Context, t *testing.T, transport http.RoundTripper, address string, hangUp bool) *tls.ConnectionState {
	request, err := http.NewRequestWithContext(ctx, http.MethodHead, address, nil)
	rigtest.Must(t, err)
	request.Close = hangUp
	response, err := transport.RoundTrip(request)
	rigtest.Must(t, err)
	defer response.Body.Close()
	return response.TLS
}

func TestARequestSetsItsConnectionsKeepAlive(t *testing.T) {
	server := newIdentity(t, "server")
	address, transport := server.serve(t, tls.NoClientCert, hello), httpclient.NewReloading(httpclient.TLS{CAFile: save(t, server.certificate)})
	var conn net.Conn
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) { conn = got.Conn }})
	for _, seconds := range []int{0, 110, 0} {
		send(httpclient.WithKeepAlive(ctx, time.Duration(seconds)*time.Second), t, transport, address, false)
		secure, _ := conn.(*tls.Conn)
		tcp, _ := secure.NetConn().(*net.TCPConn)
		raw, err := tcp.SyscallConn()
		rigtest.Must(t, err)
		rigtest.Must(t, raw.Control(func(fd uintptr) {
			enabled, _ := unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_KEEPALIVE)
			idle, _ := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_KEEPIDLE)
			if enabled*idle != seconds {
				t.Errorf("for %d seconds the kernel has SO_KEEPALIVE %d and TCP_KEEPIDLE %d", seconds, enabled, idle)
			}
		}))
	}
}

func TestSessionsEndAfterAWeekOrWithTheClientCertificate(t *testing.T) {
	const day = 24 * time.Hour
	end := time.Now().AddDate(1, 0, 0)
	server, client := newIdentity(t, "server"), newIdentityUntil(t, "client", end)
	address := server.serve(t, tls.RequireAnyClientCert, hello)
	files := httpclient.TLS{CAFile: save(t, server.certificate), CertFile: save(t, client.certificate+client.key)}
	for start, days := range map[time.Time]int{time.Now(): 7, end.Add(-3*day + time.Hour): 3} {
		// Only the device's clock moves.
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(start))
			transport := httpclient.NewReloading(files)
			for i := range days + 1 {
				if resumed := send(t.Context(), t, transport, address, true).DidResume; resumed != (0 < i && i < days) {
					t.Errorf("from %v, on day %d: resumed is %v", start, i, resumed)
				}
				time.Sleep(day)
			}
		})
	}
}
