//go:build bench

package bench_test

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// crowd is the check-ins of SIMULATED devices, as bytes for the wire. A client
// that costs little leaves the difference between two servers in plain sight.
type crowd [][]byte

func newCrowd(t *testing.T, puppets []*fleettest.Puppet, wait time.Duration) (c crowd) {
	for _, p := range puppets {
		c = append(c, requestOf(p, fleettest.Get(json.Marshal(protocol.CheckIn{State: p.State(), Wait: int(wait.Seconds())}))(t)))
	}
	return c
}

func requestOf(p *fleettest.Puppet, body []byte) []byte {
	return fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: fleet\r\nAuthorization: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s",
		protocol.CheckInPath, p.Authorization(), len(body), body)
}

// line is one connection to a server.
type line struct {
	net.Conn
	replies *bufio.Reader
}

func dial(t *testing.T, address string) line {
	conn := fleettest.Get(net.Dial("tcp", address))(t)
	return line{conn, bufio.NewReader(conn)}
}

func (l line) reply(status int) ([]byte, error) {
	response, err := http.ReadResponse(l.replies, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if response.StatusCode != status {
		return nil, fmt.Errorf("got %s, want %d: %s", response.Status, status, body)
	}
	return body, err
}

func (l line) exchange(request []byte, status int, want []byte) error {
	if _, err := l.Write(request); err != nil {
		return err
	}
	body, err := l.reply(status)
	if err == nil && want != nil && !bytes.Equal(body, want) {
		return fmt.Errorf("got %s, want %s", body, want)
	}
	return err
}

// checkIn has every device ask once and hear no news, and returns the check-ins a second.
func (c crowd) checkIn(t *testing.T, address string) float64 {
	return c.ask(t, address, http.StatusNoContent, nil)
}

// ask sends every request once, and returns the requests a second. Each reply must have the status, and the body unless that is nil.
func (c crowd) ask(t *testing.T, address string, status int, body []byte) float64 {
	const connections = 64
	var workers sync.WaitGroup
	errs, start := make([]error, connections), time.Now()
	for worker := range connections {
		l := dial(t, address)
		workers.Go(func() {
			defer l.Close()
			for i := worker; i < len(c) && errs[worker] == nil; i += connections {
				errs[worker] = l.exchange(c[i], status, body)
			}
		})
	}
	workers.Wait()
	rigtest.Must(t, errors.Join(errs...))
	return float64(len(c)) / time.Since(start).Seconds()
}

// wait opens a long poll for every device. The function waits for their replies, and hangs up.
func (c crowd) wait(t *testing.T, address string) (replies func() (last time.Time, bodies [][]byte)) {
	lines, bodies, errs := make([]line, len(c)), make([][]byte, len(c)), make([]error, len(c))
	var readers sync.WaitGroup
	for i, request := range c {
		lines[i] = dial(t, address)
		fleettest.Get(io.Copy(lines[i], bytes.NewReader(request)))(t)
		readers.Go(func() { bodies[i], errs[i] = lines[i].reply(http.StatusOK) })
	}
	return func() (time.Time, [][]byte) {
		readers.Wait()
		last := time.Now()
		for i, l := range lines {
			rigtest.Must(t, errors.Join(errs[i], l.Close()))
		}
		return last, bodies
	}
}
