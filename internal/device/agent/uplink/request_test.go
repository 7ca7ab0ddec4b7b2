package uplink_test

import (
	"context"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/config"
	"pawl/internal/device/hook/trial"
	"pawl/internal/platform/clock/sysclock"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

// idleDevice has an id and nothing to say.
type idleDevice struct{ uplink.Device }

func (idleDevice) Status(context.Context) (protocol.Status, error) {
	return protocol.Status{Device: "gw-1"}, nil
}
func (idleDevice) Held(context.Context) (bool, error)                          { return false, nil }
func (idleDevice) SetHold(context.Context, *reason.Reason) error               { return nil }
func (idleDevice) Proof(context.Context) (protocol.Proof, error)               { return protocol.Proof{}, nil }
func (idleDevice) LedgerDetail(context.Context, string) *protocol.LedgerDetail { return nil }
func (idleDevice) Log(context.Context, uint64, int) (protocol.Log, error) {
	return protocol.Log{}, nil
}

func TestACheckInHonoursRetryAfter(t *testing.T) {
	for _, tenMinutes := range []string{"600", "Mon, 01 Jan 2001 12:10:00 GMT"} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Date", "Mon, 01 Jan 2001 12:00:00 GMT")
			w.Header().Set("Retry-After", tenMinutes)
			w.WriteHeader(http.StatusServiceUnavailable)
		}))
		defer server.Close()
		board, err := trial.NewDevice(t.Context())
		rigtest.Must(t, err)
		link, err := uplink.New(uplink.Options{
			Config: config.Fleet{URL: server.URL}, StateDir: "/state", Device: idleDevice{}, FS: board.Disk, Clock: board, Random: rand.Reader,
		})
		rigtest.Must(t, err)
		if pause, err := link.CheckIn(t.Context()); pause < 10*time.Minute || pause > 20*time.Minute {
			t.Errorf("Retry-After: %s gave a pause of %v, after: %v", tenMinutes, pause, err)
		}
	}
}

// run runs an uplink that checks in once a day, until the test ends.
func run(t *testing.T, fleet config.Fleet) *uplink.Uplink {
	fleet.PollInterval = "24h"
	link, err := uplink.New(uplink.Options{
		Config: fleet, StateDir: t.TempDir(), Device: idleDevice{}, FS: durable.OS{}, Clock: sysclock.Clock{}, Random: rand.Reader,
	})
	rigtest.Must(t, err)
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		link.Run(t.Context())
	}()
	t.Cleanup(func() { <-ended })
	return link
}

func awaitFailure(t *testing.T, link *uplink.Uplink, code reason.Code) {
	t.Helper()
	rigtest.Eventually(t, string(code), func() bool {
		failure := link.Contact().Failure
		return failure != nil && failure.Code == code
	})
}

func TestALinkFollowsItsCAFile(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "{}") }))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	roots := filepath.Join(t.TempDir(), "ca.pem")
	link := run(t, config.Fleet{URL: server.URL, CAFile: roots})
	awaitFailure(t, link, reason.BadConfig)
	rigtest.Must(t, os.WriteFile(roots, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	rigtest.Eventually(t, "contact", func() bool { return link.Link().Up() && !link.Contact().Last.IsZero() })
}

func TestAnotherAuthoritysFleetIsNoContact(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"foreign":true}`) }))
	defer server.Close()
	link := run(t, config.Fleet{URL: server.URL})
	if awaitFailure(t, link, reason.ForeignDomain); link.CheckInNow(t.Context()).Failure == nil || link.Link().Reached {
		t.Error("the link counts as up")
	}
}
