//go:build bench

package bench_test

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

const waitingMetric = "pawl_fleet_waiting_devices"

// server is a process of its own, so that its memory and its open files are too.
type server struct {
	url, token string
	pid        int
}

func startServer(t *testing.T, command *exec.Cmd) server {
	started := fleettest.Get(fleettest.Serve(command))(t)
	t.Cleanup(func() { _ = command.Wait() }) // The context kills it.
	return server{started.URL, started.Founded.AdminToken, command.Process.Pid}
}

// startFleet serves a data directory with the shipped program. token is that of a fleet that exists.
func startFleet(t *testing.T, data, database, token string, flags ...string) server {
	s := startServer(t, exec.CommandContext(t.Context(), rigtest.Program(t, "pawl/cmd/pawl-fleet"),
		append([]string{"serve", "--data", data, "--database", database, "--listen", "127.0.0.1:0", "--json"}, flags...)...))
	s.token = cmp.Or(s.token, token)
	return s
}

func (s server) address() string { return strings.TrimPrefix(s.url, "http://") }

func (s server) ask(t *testing.T, method, path string, body []byte) string {
	request := fleettest.Get(http.NewRequestWithContext(t.Context(), method, s.url+path, bytes.NewReader(body)))(t)
	request.Header.Set("Authorization", "Bearer "+s.token)
	return fetch(t, request)
}

func fetch(t *testing.T, request *http.Request) string {
	response, err := http.DefaultTransport.RoundTrip(request)
	rigtest.Must(t, err)
	defer response.Body.Close()
	body := fleettest.Get(io.ReadAll(response.Body))(t)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s: %s", request.URL, response.Status, body)
	}
	return string(body)
}

// metrics adds up these series, from one scrape.
func (s server) metrics(t *testing.T, series ...string) (sum float64) {
	scraped := s.ask(t, http.MethodGet, "/metrics", nil)
	for _, name := range series {
		var value float64
		_, after, _ := strings.Cut(scraped, "\n"+name+" ")
		fleettest.Get(fmt.Sscan(after, &value))(t)
		sum += value
	}
	return sum
}

func (s server) transactions(t *testing.T) float64 {
	return s.metrics(t, `pawl_fleet_transactions_total{kind="read"}`, `pawl_fleet_transactions_total{kind="write"}`)
}

func (s server) awaitWaiting(t *testing.T, devices int) {
	rigtest.Eventually(t, "every long poll to wait", func() bool { return s.metrics(t, waitingMetric) == float64(devices) })
}

// kill ends a server that has been measured, so that its background work disturbs no other.
func (s server) kill(t *testing.T) { rigtest.Must(t, syscall.Kill(s.pid, syscall.SIGKILL)) }
