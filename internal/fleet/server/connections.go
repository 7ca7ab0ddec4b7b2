package server

import (
	"container/list"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"
)

const (
	// spareFiles are kept for the database, uploads and the log.
	spareFiles = 256
	// quietGrace is how long a connection may hold a place that another wants, with no request on it.
	quietGrace = time.Second
)

// shareFiles splits the open files that the process may have between connections and
// the bundles that are being sent. wanted is a number of connections, or zero.
func shareFiles(wanted int) (connections, bundles int) {
	files := unix.Rlimit{Cur: 1024}
	_ = unix.Getrlimit(unix.RLIMIT_NOFILE, &files) // Go has already raised it as far as it may.
	allowed := int(min(files.Cur, 1<<20))
	usable := max(allowed-spareFiles, allowed/2)
	if connections = usable - usable/4; wanted > 0 {
		connections = min(connections, wanted)
	}
	return connections, usable - connections
}

// limitedListener bounds a server's connections. At the limit it closes the one that has been
// quiet longest, so that idle clients keep nobody out. The API bounds those that are not quiet.
type limitedListener struct {
	net.Listener
	logger *slog.Logger
	log    rate.Sometimes
	// places has one item for each open connection.
	places chan struct{}
	closed chan struct{}
	once   sync.Once

	mu sync.Mutex
	// quiet lists the connections that have no request, oldest first.
	quiet   list.List
	inQuiet map[net.Conn]*list.Element
}

type quietConn struct {
	net.Conn
	since time.Time
}

// limit needs track as the server's ConnState.
func limit(listener net.Listener, connections int, logger *slog.Logger) *limitedListener {
	return &limitedListener{
		Listener: listener, logger: logger, log: rate.Sometimes{Interval: time.Minute},
		places: make(chan struct{}, connections), closed: make(chan struct{}), inQuiet: map[net.Conn]*list.Element{},
	}
}

// Accept makes room only for a client that has come.
func (l *limitedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	for {
		select {
		case l.places <- struct{}{}:
			return conn, nil
		default:
		}
		l.log.Do(func() {
			l.logger.Warn("at the limit of connections, so idle ones are closed", "max_connections", cap(l.places))
		})
		l.closeQuietest()
		select {
		case l.places <- struct{}{}:
			return conn, nil
		case <-time.After(quietGrace / 10):
		case <-l.closed:
			_ = conn.Close()
			return nil, net.ErrClosed
		}
	}
}

func (l *limitedListener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return l.Listener.Close()
}

func (l *limitedListener) closeQuietest() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.quiet.Len() == 0 {
		return
	}
	oldest, _ := l.quiet.Front().Value.(quietConn)
	if time.Since(oldest.since) < quietGrace {
		return
	}
	conn := oldest.Conn
	l.forget(conn)
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn() // A farewell could block.
	}
	_ = conn.Close()
}

func (l *limitedListener) track(conn net.Conn, state http.ConnState) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.forget(conn)
	switch state {
	case http.StateNew, http.StateIdle:
		l.inQuiet[conn] = l.quiet.PushBack(quietConn{conn, time.Now()})
	case http.StateClosed, http.StateHijacked:
		<-l.places
	case http.StateActive:
	}
}

func (l *limitedListener) forget(conn net.Conn) {
	if element := l.inQuiet[conn]; element != nil {
		l.quiet.Remove(element)
		delete(l.inQuiet, conn)
	}
}
