package uplink_test

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"pawl/internal/device/agent/uplink"
	"pawl/internal/device/config"
	"pawl/internal/device/hook/trial"
	"pawl/internal/wire/protocol"
	"pawl/test/rig/rigtest"
)

// idleDevice has an id and nothing to say.
type idleDevice struct{ uplink.Device }

func (idleDevice) Status(context.Context) (protocol.Status, error) {
	return protocol.Status{Device: "gw-1"}, nil
}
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
