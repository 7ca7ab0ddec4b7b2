//go:build bench

package bench_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/test/fleettest"
)

const (
	hawkbitBase = "/" + fleettest.Tenant + "/controller/v1/"
	idleReply   = `{"config":{"polling":{"sleep":"00:05:00"}}}`
)

// controllers are the requests of SIMULATED hawkBit clients, with the headers of rauc-hawkbit-updater.
func controllers(method, path, body string, authorization func(int) string) (c crowd) {
	for i := range crowdSize {
		c = append(c, fmt.Appendf(nil, "%s %sgw-%05d%s HTTP/1.1\r\nHost: fleet\r\nUser-Agent: rauc-hawkbit-c-agent/1.0\r\nAccept: application/json;charset=UTF-8\r\n"+
			"Authorization: %s\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s", method, hawkbitBase, i, path, authorization(i), len(body), body))
	}
	return c
}

func TestFleetIdleHawkbitPolls(t *testing.T) {
	const target, passes = 0.5, 3
	tokenOf := func(device int) string { return fmt.Sprintf("%032x", device) }
	onBoth(t, func(t *testing.T, name string, newDatabase func() string) {
		database := newDatabase()
		f, list := fleettest.Start(t, database), new(strings.Builder)
		list.WriteString("id,token\n")
		for i := range crowdSize {
			fmt.Fprintf(list, "gw-%05d,%s\n", i, tokenOf(i))
		}
		fleettest.Get(f.Devices.AdoptList(t.Context(), fleettest.Admin, strings.NewReader(list.String())))(t)
		gateway := f.Token("shared", fleet.Gateway)
		f.Launch("2.0", fleet.Spec{})
		f.Stop()
		pawl, bare := startFleet(t, f.Options.Data, database, f.AdminToken, "--hawkbit-tenant", fleettest.Tenant), startBare(t)
		own, shared := func(i int) string { return "TargetToken " + tokenOf(i) }, func(int) string { return "GatewayToken " + gateway }
		// Each device learns of the campaign, and then shows that it runs its release.
		for range 2 {
			controllers(http.MethodPut, "/configData", `{"data":{"compatible":"gateway","version":"2.0"}}`, own).ask(t, pawl.address(), http.StatusOK, nil)
			controllers(http.MethodGet, "", "", own).ask(t, pawl.address(), http.StatusOK, nil)
		}
		for _, credential := range []struct {
			name          string
			authorization func(int) string
		}{{"target tokens", own}, {"a gateway token", shared}} {
			polls := controllers(http.MethodGet, "", "", credential.authorization)
			rate := func(s server) float64 { return polls.ask(t, s.address(), http.StatusOK, []byte(idleReply)) }
			rate(pawl)
			var ours, theirs []float64
			before := pawl.transactions(t)
			for range rounds * passes {
				ours, theirs = append(ours, rate(pawl)), append(theirs, rate(bare))
			}
			used, all, ratio := pawl.transactions(t)-before, rounds*passes*crowdSize, median(ours)/median(theirs)
			record(t, result{
				name + ": idle hawkBit polls with " + credential.name, fmt.Sprintf("%.0f/s, %.2f×", median(ours), ratio), fmt.Sprintf("%.0f/s bare", median(theirs)),
				fmt.Sprintf("at least %.1f×", target), ratio >= target,
			})
			record(t, result{name + ": transactions meanwhile", fmt.Sprint(used), fmt.Sprint(all, " polls"), "under 1 in 1,000", used < float64(all)/1000})
		}
	})
}
