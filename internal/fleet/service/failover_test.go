package service_test

import (
	"fmt"
	"io"
	"net"
	"net/url"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pawl/internal/fleet"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// relay puts a database behind a port on loopback. After vanish, the connections
// made until then acknowledge nothing, like a machine that has lost its power.
func relay(t *testing.T, database string) (relayed string, vanish func()) {
	address := get(url.Parse(database))(t)
	socket := get(filepath.Glob(filepath.Join(address.Query().Get("host"), ".s.PGSQL.*[0-9]")))(t)[0]
	listener := get(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))(t)
	t.Cleanup(func() { listener.Close() })
	var links sync.Map
	go func() {
		for {
			near, err := listener.AcceptTCP()
			if err != nil {
				return
			}
			far, err := net.Dial("unix", socket)
			if err != nil {
				near.Close()
				continue
			}
			links.Store(near, far)
			go func() { _, _ = io.Copy(near, far) }()
			go func() { _, _ = io.Copy(far, near); far.Close() }()
		}
	}()
	return fmt.Sprintf("postgres://pawl@%s%s?sslmode=disable", listener.Addr(), address.Path), func() {
		dropAll := &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}}
		for near, far := range links.Range {
			near, _ := near.(*net.TCPConn)
			far, _ := far.(net.Conn)
			rigtest.Must(t, get(near.SyscallConn())(t).Control(func(fd uintptr) {
				rigtest.Must(t, unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, dropAll))
			}))
			far.Close()
			t.Cleanup(func() { _, _ = near.SetLinger(0), near.Close() })
		}
	}
}

func TestAReplicaWritesAgainSoonAfterItsDatabaseVanished(t *testing.T) {
	t.Parallel()
	database, vanish := relay(t, fleettest.Postgres(t))
	f := unticking(t, database)
	vanish()
	written := make(chan struct{})
	go func() {
		defer close(written)
		for t.Context().Err() == nil {
			if _, err := f.Tokens.Create(t.Context(), admin, fleet.TokenRequest{Name: "after", Role: fleet.Read}); err == nil {
				return
			}
		}
	}()
	select {
	case <-written:
	case <-time.After(time.Minute):
		t.Error("a write still waits on a connection to the machine that vanished")
	}
}
