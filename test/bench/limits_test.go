//go:build bench

package bench_test

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
)

func TestFleetMemoryUnderBadInput(t *testing.T) {
	const targetMiB = 300
	empties := strings.Repeat("{},", 340_000) + "{}"
	for _, c := range []struct {
		what       string
		count      int
		path, body string
	}{
		{"device lists of 31 MiB of commas", 16, "/api/v1/device-imports", strings.Repeat(",", 31<<20)},
		{"device lists with a row too many", 16, "/api/v1/device-imports", "id\n" + strings.Repeat("gw-0000000\n", 2_000_001)},
		{"campaigns with 340,000 stepping stones", 200, "/api/v1/campaigns", `{"via":[` + empties + `]}`},
		{"assumptions with 4 million numbers for ids", 16, "/api/v1/assumptions", `{"devices":[` + strings.Repeat("0,", 4<<20) + `0]}`},
		{"check-ins with 340,000 log entries", 500, protocol.CheckInPath, `{"state":"s","report":{"log":{"entries":[` + empties + `]}}}`},
		{"enrolments with a token of 250 kB", 500, protocol.EnrolPath, `{"token":"` + strings.Repeat("x", 250_000) + `"}`},
	} {
		f := fleettest.Start(t, "")
		devices := f.Puppets(c.count)
		f.Stop()
		s := startFleet(t, f.Options.Data, "", f.AdminToken)
		rest := memory(t, s.pid, "VmHWM")
		var sending sync.WaitGroup
		for _, device := range devices {
			request := fleettest.Get(http.NewRequestWithContext(t.Context(), http.MethodPost, s.url+c.path, strings.NewReader(c.body)))(t)
			switch c.path {
			case protocol.CheckInPath:
				request.Header.Set("Authorization", device.Authorization())
			case protocol.EnrolPath:
				request.Header.Set("Authorization", protocol.Credential{Device: "new-" + device.Device, Secret: device.Secret}.Authorization())
			default:
				request.Header.Set("Authorization", "Bearer "+s.token)
			}
			sending.Go(func() {
				response, err := http.DefaultTransport.RoundTrip(request)
				if err != nil {
					t.Errorf("%s: %v", c.what, err)
					return
				}
				if response.Body.Close(); response.StatusCode/100 != 4 {
					t.Errorf("%s: %s", c.what, response.Status)
				}
			})
		}
		sending.Wait()
		peak := memory(t, s.pid, "VmHWM")
		s.kill(t)
		record(t, result{fmt.Sprintf("Refusing %d %s at once", c.count, c.what), fmt.Sprintf("%.0f MiB", peak), fmt.Sprintf("%.0f MiB at rest", rest), fmt.Sprintf("under %d MiB", targetMiB), peak < targetMiB})
	}
}
