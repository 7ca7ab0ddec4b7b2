//go:build vm

package vm

import (
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync/atomic"
	"testing"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

// TestAdaptiveUpdate measures what a small change costs on a link, and holds the device's own count against that.
func TestAdaptiveUpdate(t *testing.T) {
	config, err := os.ReadFile("guest/etc/pawl/config.toml")
	rigtest.Must(t, err)
	s := newStoryWith(t, uBoot, files{"etc/pawl/config.toml": string(config) + "\n[download]\nstream_only = true\nbudget = \"1 MB/30d\"\n"})
	link := countBytesFrom(t, s.fleet.port)
	s.fleetPort = link.port
	s.enrol(t)

	program := make([]byte, 500_000)
	_, _ = rand.NewChaCha8([32]byte{}).Read(program) // It never fails.
	release := s.bundleWith(t, "2.0", s.system(t, "2.0", files{"usr/bin/product": string(program)}), "adaptive=block-hash-index")
	release.streamed = true
	before := link.bytes.Load()
	s.fleet.rollOut(t, release)
	if held := s.awaitHold(t, reason.OverDataBudget); len(held.Attempts) > 0 {
		t.Fatalf("the budget has not held the stream: %+v", held.Attempts)
	}
	s.fleet.operate(t, "campaign", "waive-budget", "v2.0")
	status := s.awaitAttempts(t, "2.0", protocol.Confirmed)
	s.expect(t, seen{tries: "B", boots: []string{"2.0 in B"}, calibrations: []string{"2.0"}})

	sent, counted := link.bytes.Load()-before, status.Data.UsedBytes
	t.Logf("a new file of %d bytes in a bundle of %d: the server sent %d bytes (%.1f%%), and the device counted %d",
		len(program), release.Size, sent, 100*float64(sent)/float64(release.Size), counted)
	if sent > release.Size/4 {
		t.Error("the update was not adaptive")
	}
	if counted > sent || counted < sent*9/10 {
		t.Error("the device's count is not that of the link, less its overhead")
	}
}

// countedLink relays a port on loopback, and counts what comes from it.
type countedLink struct {
	port  string
	bytes atomic.Int64
}

func (l *countedLink) Write(sent []byte) (int, error) {
	l.bytes.Add(int64(len(sent)))
	return len(sent), nil
}

func countBytesFrom(t *testing.T, port string) *countedLink {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rigtest.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	link := &countedLink{}
	_, link.port, err = net.SplitHostPort(listener.Addr().String())
	rigtest.Must(t, err)
	go func() {
		for {
			device, err := listener.Accept()
			if err != nil {
				return
			}
			go link.relay(device, port)
		}
	}()
	return link
}

func (l *countedLink) relay(device net.Conn, port string) {
	defer device.Close()
	server, err := net.Dial("tcp", "127.0.0.1:"+port)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, device) // Either end may hang up.
	}()
	_, _ = io.Copy(io.MultiWriter(l, device), server)
}
