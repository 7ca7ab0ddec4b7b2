package server_test

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// begin sends the start of a request, and leaves the connection open until the test ends.
func begin(t *testing.T, url, text string) net.Conn {
	conn := fleettest.Get(net.Dial("tcp", strings.TrimPrefix(url, "http://")))(t)
	t.Cleanup(func() { conn.Close() })
	rigtest.Must(t, conn.SetDeadline(time.Now().Add(rigtest.Timeout)))
	fleettest.Get(conn.Write([]byte(text)))(t)
	return conn
}

func head(route, authorization string, length int, more ...string) string {
	return fmt.Sprintf("%s HTTP/1.1\r\nHost: fleet\r\nAuthorization: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n%s\r\n",
		route, authorization, length, strings.Join(append(more, ""), "\r\n"))
}

func longPoll(p *fleettest.Puppet) string {
	body := fmt.Sprintf(`{"state":%q,"wait":55}`, p.State())
	return head("POST "+protocol.CheckInPath, p.Authorization(), len(body)) + body
}

// statusOn reads the head of an answer. It is zero if none comes, and a 503 counts only if it says when to come back.
func statusOn(conn net.Conn) int {
	response, err := http.ReadResponse(bufio.NewReader(conn), nil) //nolint:bodyclose // The connection is closed.
	if err != nil || (response.StatusCode == http.StatusServiceUnavailable && response.Header.Get("Retry-After") == "") {
		return 0
	}
	return response.StatusCode
}

func operatorsGetThrough(t *testing.T, url, token string) {
	t.Helper()
	expect(t, url, "GET /healthz", "", http.StatusOK, "ok")
	expect(t, url, "GET /sign-in", "", http.StatusOK, "Sign in")
	expect(t, url, "GET /api/v1/overview", token, http.StatusOK, "release-2.0")
	expect(t, url, "POST /api/v1/campaigns/release-2.0/pause", token, http.StatusOK, `"paused"`)
}

func TestACrowdOfWaitingDevicesKeepsNobodyOut(t *testing.T) {
	t.Parallel()
	f := fleettest.StartWith(t, server.Options{MaxConnections: 300})
	bundle, puppets := f.Upload("2.0"), f.Puppets(321)
	f.Launch("2.0", fleet.Spec{Selector: "id=sim-000320"})
	var turnedAway atomic.Int64
	for _, p := range puppets[:320] {
		conn := begin(t, f.URL, longPoll(p))
		go func() {
			if statusOn(conn) == http.StatusServiceUnavailable {
				turnedAway.Add(1)
			}
		}()
	}
	rigtest.Eventually(t, "each device to wait or be turned away", func() bool { return f.Load().Waiting+int(turnedAway.Load()) == 320 })
	if waiting := f.Load().Waiting; waiting < 200 {
		t.Errorf("only %d devices wait", waiting)
	}
	last := puppets[320]
	for what, request := range map[string]string{
		"a poll that has news": longPoll(last),
		"a download":           head("GET "+protocol.BundlePath+string(bundle), last.Authorization(), 0),
	} {
		if status := statusOn(begin(t, f.URL, request)); status != http.StatusOK {
			t.Errorf("%s got %d", what, status)
		}
	}
	operatorsGetThrough(t, f.URL, f.AdminToken)
	expect(t, f.URL, "GET /metrics", f.AdminToken, http.StatusOK, `pawl_fleet_refusals_total{code="server-busy"}`)
}

func TestIdleConnectionsKeepNobodyOut(t *testing.T) {
	t.Parallel()
	f := fleettest.StartWith(t, server.Options{MaxConnections: 20})
	f.Puppets(1)
	f.Launch("2.0", fleet.Spec{})
	for range 20 {
		if status := statusOn(begin(t, f.URL, head("GET /healthz", "none", 0))); status != http.StatusOK {
			t.Fatalf("got %d", status)
		}
	}
	for range 20 {
		begin(t, f.URL, "GET /heal")
	}
	operatorsGetThrough(t, f.URL, f.AdminToken)
}

func TestACrowdOfDownloadsLeavesFilesOpenToOthers(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	f.Launch("2.0", fleet.Spec{})
	large := fleettest.Get(f.Bundles.Upload(t.Context(), fleettest.Admin, fleet.BundleInfo{}, bytes.NewReader(fleettest.PaddedBundleFile(fleettest.Compatible, "3.0", 32<<20))))(t)
	f.Stop()
	log := fleettest.Get(os.Create(filepath.Join(t.TempDir(), "log")))(t)
	defer log.Close()
	command := exec.Command("sh", "-c", `ulimit -n 1024 && exec "$@"`, "sh",
		rigtest.Program(t, "pawl/cmd/pawl-fleet"), "serve", "--json", "--listen", "127.0.0.1:0", "--data", f.Options.Data)
	command.Stderr = log
	url := fleettest.Get(fleettest.Serve(command))(t).URL
	t.Cleanup(func() { _, _ = command.Process.Kill(), command.Wait() })

	fetch, statuses := "GET "+protocol.BundlePath+string(large.SHA256), map[int]int{}
	for range 600 {
		statuses[statusOn(begin(t, url, head(fetch, p.Authorization(), 0)))]++
	}
	if statuses[http.StatusOK] < 100 || statuses[http.StatusOK]+statuses[http.StatusServiceUnavailable] != 600 {
		t.Errorf("the downloads got %v", statuses)
	}
	if status := statusOn(begin(t, url, head(fetch, p.Authorization(), 0, "Range: bytes=0-3"))); status != http.StatusPartialContent {
		t.Errorf("a piece of a stream got %d", status)
	}
	operatorsGetThrough(t, url, f.AdminToken)
	if logged := string(fleettest.Get(os.ReadFile(log.Name()))(t)); strings.Count(logged, "come back later") != 1 {
		t.Errorf("the log says: %s", logged)
	}
}

func TestARequestThatOutlivesItsTokenChangesNothing(t *testing.T) {
	t.Parallel()
	f := fleettest.Start(t, "")
	for i, c := range []struct{ route, body string }{
		{"POST /api/v1/tokens", `{"name":"late","role":"admin"}`},
		{"POST /api/v1/device-imports", "id\ngw-1\n"},
		{"POST /api/v1/bundles", string(fleettest.BundleFile(fleettest.Compatible, "2.0"))},
	} {
		name := fmt.Sprint("leaver-", i)
		conn := begin(t, f.URL, head(c.route, "Bearer "+f.Token(name, fleet.Admin), len(c.body), "Expect: 100-continue"))
		if status := statusOn(conn); status != http.StatusContinue {
			t.Fatalf("%s: the headers got %d", c.route, status)
		}
		fleettest.Get(operatorClient(t, f.URL, f.AdminToken).RevokeToken(t.Context(), name))(t)
		fleettest.Get(conn.Write([]byte(c.body)))(t)
		if status := statusOn(conn); status != http.StatusUnauthorized {
			t.Errorf("%s: the body got %d", c.route, status)
		}
	}
	if left := fleettest.Get(os.ReadDir(filepath.Join(f.Options.Data, "bundles")))(t); len(left) > 0 {
		t.Errorf("the upload left %v", left)
	}
}
