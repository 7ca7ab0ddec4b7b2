//go:build bench

package data_test

import (
	"encoding/binary"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

const (
	// leastExchange is more than a keep-alive or a farewell, and less than any request with its answer.
	leastExchange = 400
	// longestQuiet is more than any client here waits.
	longestQuiet = 3 * time.Minute
	glance       = 100 * time.Millisecond
)

// meter counts the IP bytes to and from the server's port, in a network namespace.
type meter struct {
	*testing.T
	bytes *atomic.Int64
}

// isolate moves the test's goroutine, with all that it starts or listens on from now on, into a new namespace.
// Its loopback is set up like Ethernet, so that each packet has its own headers.
func isolate(t *testing.T) meter {
	runtime.LockOSThread() // For good: the thread ends with the test.
	rigtest.Must(t, unix.Unshare(unix.CLONE_NEWNET))
	run(t, exec.Command("ip", "link", "set", "lo", "mtu", "1500", "gso_max_segs", "1", "up"))
	ipv4 := int(binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_IP)))
	packets := os.NewFile(uintptr(fleettest.Get(unix.Socket(unix.AF_PACKET, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, ipv4))(t)), "packets")
	t.Cleanup(func() { packets.Close() })
	m := meter{t, new(atomic.Int64)}
	go m.count(packets)

	const payload, headers = 100, 28
	socket := fleettest.Get(net.ListenPacket("udp4", address))(t)
	defer socket.Close()
	if got := m.during(func() { fleettest.Get(socket.WriteTo(make([]byte, payload), socket.LocalAddr()))(t) }, time.Second); got != payload+headers {
		t.Fatalf("a datagram of %d IP bytes counts as %d", payload+headers, got)
	}
	return m
}

// count leaves out what a proxy says to its backend.
func (m meter) count(packets io.Reader) {
	port, packet := netip.MustParseAddrPort(address).Port(), make([]byte, 1<<16)
	for size, err := packets.Read(packet); err == nil; size, err = packets.Read(packet) {
		ports := packet[4*(packet[0]&0xf):]
		if binary.BigEndian.Uint16(ports) == port || binary.BigEndian.Uint16(ports[2:]) == port {
			m.bytes.Add(int64(size))
		}
	}
}

func (m meter) total() int { return int(m.bytes.Load()) }

// burst is traffic with no long gap in it.
type burst struct {
	bytes int
	at    time.Time
}

// next waits for traffic, and then for a gap of this length.
func (m meter) next(gap time.Duration) (found burst) {
	before, last := m.total(), time.Now()
	for ; found.bytes == 0 || time.Since(last) < gap; time.Sleep(glance) {
		if bytes := m.total() - before; bytes > found.bytes {
			if last = time.Now(); found.bytes == 0 {
				found.at = last
			}
			found.bytes = bytes
		}
		if time.Since(last) > longestQuiet {
			m.Fatal("the client has gone quiet")
		}
	}
	return found
}

// nextExchange also adds up the lesser traffic before it.
func (m meter) nextExchange(gap time.Duration) (exchange burst, lesser int) {
	for exchange = m.next(gap); exchange.bytes < leastExchange; exchange = m.next(gap) {
		lesser += exchange.bytes
	}
	return exchange, lesser
}

// during counts the bytes of an action, up to a gap of this length.
func (m meter) during(action func(), gap time.Duration) int {
	before := m.total()
	action()
	for seen, last := m.total(), time.Now(); time.Since(last) < gap; time.Sleep(glance) {
		if now := m.total(); now != seen {
			seen, last = now, time.Now()
		}
	}
	return m.total() - before
}
