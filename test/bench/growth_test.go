//go:build bench

package bench_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestFleetGrowth(t *testing.T) {
	const growth, pageTarget = 10, 2
	onBoth(t, func(t *testing.T, name string, newDatabase func() string) {
		small, large := rollingFleet(t, newDatabase(), crowdSize), rollingFleet(t, newDatabase(), growth*crowdSize)
		compare := func(what string, target float64, repeats int, do func(f *fleettest.Fleet, repeat int)) {
			took := map[*fleettest.Fleet][]float64{}
			for repeat := range repeats {
				for _, f := range []*fleettest.Fleet{small, large} {
					start := time.Now()
					do(f, repeat)
					took[f] = append(took[f], time.Since(start).Seconds()*1000)
					f.Settle()
				}
			}
			ratio := median(took[large]) / median(took[small])
			record(t, result{
				fmt.Sprintf("%s: %s, 100,000 devices", name, what), fmt.Sprintf("%.1f ms, %.2f×", median(took[large]), ratio),
				fmt.Sprintf("%.1f ms with 10,000", median(took[small])), fmt.Sprintf("at most %v×", target), ratio <= target,
			})
		}
		sessions := map[*fleettest.Fleet]string{}
		for _, f := range []*fleettest.Fleet{small, large} {
			sessions[f] = fleettest.Get(f.Sessions.SignIn(t.Context(), f.AdminToken, fleettest.Loopback))(t).Secret
		}
		for _, page := range []string{
			"/", "/devices", "/devices?search=site%3Dlyon", "/devices?search=sim-009999", "/devices/show?id=sim-005000", "/campaigns", "/campaigns/release-2.0", "/queue",
			"/devices?sort=oldest-contact", "/devices?seen_within=1h", "/history", "/history?selector=site%3Dlyon", "/history?on=1m", "/audit?device=sim-005000",
		} {
			compare(page, pageTarget, 10*rounds, func(f *fleettest.Fleet, _ int) {
				request := fleettest.Get(http.NewRequestWithContext(t.Context(), http.MethodGet, f.URL+page, nil))(t)
				request.AddCookie(&http.Cookie{Name: "pawl_session", Value: sessions[f]})
				fetch(t, request)
			})
		}
		compare("starting a campaign", growth, rounds, func(f *fleettest.Fleet, repeat int) {
			f.Launch(fmt.Sprint("3.", repeat), fleet.Spec{Waves: []int{5, 25, 100}})
		})
	})
}

// rollingFleet has SIMULATED devices, of which the first wave is at work on campaign release-2.0.
func rollingFleet(t *testing.T, database string, devices int) *fleettest.Fleet {
	f := fleettest.Start(t, database)
	puppets := f.Puppets(devices)
	f.Launch("2.0", fleet.Spec{Waves: []int{5, 25, 100}})
	rigtest.Must(t, fleettest.Together(puppets, func(p *fleettest.Puppet) error {
		if err := p.TrySync(); err != nil || p.Status.Desired == nil {
			return err
		}
		return p.Reach(protocol.Dispatched, "2.0").TrySync()
	}))
	return f
}
