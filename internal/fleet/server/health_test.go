package server_test

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sys/unix"

	"pawl/internal/fleet"
	"pawl/internal/fleet/client"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// ask makes a request such as "GET /healthz", on a connection of its own.
func ask(t *testing.T, url, route, token string, body io.Reader) (status int, answer string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request := fleettest.Get(http.NewRequestWithContext(t.Context(), method, url+path, body))(t)
	request.Close = true
	request.Header.Set("Authorization", "Bearer "+token)
	response, err := (&http.Client{Timeout: rigtest.Timeout}).Do(request)
	rigtest.Must(t, err)
	defer response.Body.Close()
	return response.StatusCode, string(fleettest.Get(io.ReadAll(response.Body))(t))
}

func expect(t *testing.T, url, route, token string, wantStatus int, wantWords string) {
	t.Helper()
	if status, answer := ask(t, url, route, token, nil); status != wantStatus || !strings.Contains(answer, wantWords) {
		t.Fatalf("%s: got %d %.500s, want %d with %q", route, status, answer, wantStatus, wantWords)
	}
}

func awaitHealth(t *testing.T, f *fleettest.Fleet, want int) {
	t.Helper()
	rigtest.Eventually(t, fmt.Sprint("/healthz to answer ", want), func() bool {
		status, _ := ask(t, f.URL, "GET /healthz", "", nil)
		return status == want
	})
}

const smallDiskBytes = 32 << 20

func onSmallDisk(t *testing.T) *fleettest.Fleet {
	dir := t.TempDir()
	if err := unix.Mount("tmpfs", dir, "tmpfs", 0, fmt.Sprint("size=", smallDiskBytes)); err != nil {
		rigtest.Unavailable(t, "a small disk needs root: "+err.Error())
	}
	t.Cleanup(func() { rigtest.Must(t, unix.Unmount(dir, unix.MNT_DETACH)) })
	return fleettest.StartWith(t, server.Options{Options: datadir.Options{Data: dir}})
}

// fill takes every byte that is free on a small disk.
func fill(t *testing.T, dir string) (path string) {
	file := fleettest.Get(os.CreateTemp(dir, "filler"))(t)
	defer file.Close()
	if _, err := file.Write(make([]byte, smallDiskBytes)); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("the disk did not fill: %v", err)
	}
	return file.Name()
}

func TestAFullDiskIsUnhealthyAndStillTakesAStop(t *testing.T) {
	t.Parallel()
	f := onSmallDisk(t)
	puppets := f.Puppets(20)
	f.Launch("2.0", fleet.Spec{})
	busy, idle := puppets[0].Sync(), puppets[1]
	told := func(p *fleettest.Puppet) int {
		return len(cmp.Or(fleettest.Get(p.Send(t.Context(), protocol.CheckIn{State: p.State()}))(t), new(protocol.Reply)).Deliveries)
	}
	filler := fill(t, f.Options.Data)
	awaitHealth(t, f, http.StatusServiceUnavailable)
	expect(t, f.URL, "GET /metrics", f.AdminToken, http.StatusOK, "pawl_fleet_database_writable 0")
	if told(idle) != 0 {
		t.Fatal("a server that cannot write gave out an install")
	}
	expect(t, f.URL, "POST /api/v1/campaigns/release-2.0/pause", f.AdminToken, http.StatusOK, `"paused"`)
	fill(t, f.Options.Data)
	expect(t, f.URL, "POST /api/v1/campaigns/release-2.0/cancel", f.AdminToken, http.StatusOK, `"cancelled"`)
	if told(busy) != 1 {
		t.Fatal("a server that cannot write gave out no tombstone")
	}
	expect(t, f.URL, "GET /healthz", "", http.StatusServiceUnavailable, "cannot write")

	rigtest.Must(t, os.Remove(filler))
	awaitHealth(t, f, http.StatusOK)
	expect(t, f.URL, "GET /metrics", f.AdminToken, http.StatusOK, "pawl_fleet_database_writable 1")
}

func TestAServerStartsOnAFullDiskToTakeAStop(t *testing.T) {
	t.Parallel()
	f := onSmallDisk(t)
	f.Puppets(2)
	f.Launch("2.0", fleet.Spec{})
	f.Stop()
	fill(t, f.Options.Data)
	again := fleettest.StartWith(t, f.Options)
	expect(t, again.URL, "GET /healthz", "", http.StatusServiceUnavailable, "cannot write")
	expect(t, again.URL, "POST /api/v1/campaigns/release-2.0/pause", f.AdminToken, http.StatusOK, `"paused"`)
}

func TestAnUploadLeavesTheDatabaseRoom(t *testing.T) {
	t.Parallel()
	f := onSmallDisk(t)
	almostAll := make([]byte, smallDiskBytes-3<<20)
	if err := f.Bundles.CheckSize(int64(len(almostAll))); err == nil || !strings.Contains(err.Error(), "does not fit") {
		t.Errorf("an announced size: %v", err)
	}
	if _, err := f.Bundles.Upload(t.Context(), fleettest.Admin, fleet.BundleInfo{}, bytes.NewReader(almostAll)); err == nil || !strings.Contains(err.Error(), "does not fit") {
		t.Errorf("a stream: %v", err)
	}
	if left := fleettest.Get(os.ReadDir(filepath.Join(f.Options.Data, "bundles")))(t); len(left) > 0 {
		t.Errorf("the upload left %v", left)
	}
	if status, answer := ask(t, f.URL, "POST /api/v1/bundles", f.AdminToken, bytes.NewReader(fleettest.PaddedBundleFile(fleettest.Compatible, "3.0", smallDiskBytes/2))); status != http.StatusOK {
		t.Errorf("one that fits: %d %s", status, answer)
	}
	expect(t, f.URL, "GET /healthz", "", http.StatusOK, "ok")
}

// alterDatabase changes a setting for new connections, and can end the present ones.
func alterDatabase(t *testing.T, database, setting string, disconnect bool) {
	config := fleettest.Get(pgx.ParseConfig(database))(t)
	name := config.Database
	config.Database = "postgres"
	conn := fleettest.Get(pgx.ConnectConfig(t.Context(), config))(t)
	defer conn.Close(t.Context())
	fleettest.Get(conn.Exec(t.Context(), "ALTER DATABASE "+name+" "+setting))(t)
	if disconnect {
		fleettest.Get(conn.Exec(t.Context(), "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE datname = $1", name))(t)
	}
}

func TestAReadOnlyDatabaseIsUnhealthyUntilItTakesWrites(t *testing.T) {
	t.Parallel()
	database := fleettest.Postgres(t)
	f := fleettest.Start(t, database)
	alterDatabase(t, database, "SET default_transaction_read_only = on", true)
	rigtest.Eventually(t, "the server to notice", func() bool {
		_, answer := ask(t, f.URL, "GET /healthz", "", nil)
		return strings.Contains(answer, "cannot write")
	})
	late := fleettest.Start(t, database)
	expect(t, late.URL, "GET /healthz", "", http.StatusServiceUnavailable, "cannot write")

	alterDatabase(t, database, "RESET default_transaction_read_only", false)
	awaitHealth(t, f, http.StatusOK)
	awaitHealth(t, late, http.StatusOK)
}

func TestAWriteThatHangsIsUnhealthy(t *testing.T) {
	t.Parallel()
	database := fleettest.Postgres(t)
	f := fleettest.Start(t, database)
	conn := fleettest.Get(pgx.Connect(t.Context(), database))(t)
	defer conn.Close(t.Context())
	fleettest.Get(conn.Exec(t.Context(), "BEGIN; LOCK TABLE sessions IN SHARE MODE"))(t)
	awaitHealth(t, f, http.StatusServiceUnavailable)
	fleettest.Get(conn.Exec(t.Context(), "ROLLBACK"))(t)
	awaitHealth(t, f, http.StatusOK)
}

func TestMetricsSayThatTheDatabaseFails(t *testing.T) {
	t.Parallel()
	database := fleettest.Postgres(t)
	f := fleettest.Start(t, database)
	expect(t, f.URL, "GET /metrics", f.AdminToken, http.StatusOK, "pawl_fleet_frozen 0")
	expect(t, f.URL, "GET /metrics", "pawl_unknown", http.StatusUnauthorized, "")
	alterDatabase(t, database, "ALLOW_CONNECTIONS false", true)
	expect(t, f.URL, "GET /metrics", f.AdminToken, http.StatusOK, "pawl_fleet_database_readable 0")
	expect(t, f.URL, "GET /metrics", f.AdminToken, http.StatusOK, "pawl_fleet_waiting_devices 0")
	if _, answer := ask(t, f.URL, "GET /metrics", "pawl_unknown", nil); strings.Contains(answer, "waiting") || !strings.Contains(answer, "readable 0") {
		t.Errorf("a token that cannot be checked got: %s", answer)
	}
	alterDatabase(t, database, "ALLOW_CONNECTIONS true", false)
	awaitHealth(t, f, http.StatusOK)
}

func operatorClient(t *testing.T, url, token string) *client.Client {
	c := fleettest.Get(client.New(client.Options{URL: url, Token: token}))(t)
	t.Cleanup(c.Close)
	return c
}
