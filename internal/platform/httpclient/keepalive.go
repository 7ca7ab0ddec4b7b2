package httpclient

import (
	"context"
	"crypto/tls"
	"net"
	"net/http/httptrace"
	"time"
)

// WithKeepAlive makes a request's connection send a TCP keep-alive whenever it has been quiet
// this long, and none for zero. Go's default, one in 15 seconds, costs 0.6 MB a day.
func WithKeepAlive(ctx context.Context, quiet time.Duration) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(got httptrace.GotConnInfo) {
		if tcp, ok := underTLS(got.Conn).(keepsAlive); ok {
			// Only a closed connection refuses, and then the request fails.
			_ = tcp.SetKeepAliveConfig(net.KeepAliveConfig{Enable: quiet > 0, Idle: quiet})
		}
	}})
}

type keepsAlive interface {
	SetKeepAliveConfig(net.KeepAliveConfig) error
}

// underTLS goes through two layers where a proxy speaks TLS too.
func underTLS(conn net.Conn) net.Conn {
	if secure, ok := conn.(*tls.Conn); ok {
		return underTLS(secure.NetConn())
	}
	return conn
}
