//go:build bench

package bench_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/fleet/client"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

const (
	crowdSize = 10_000
	// rounds of Pawl and its baseline alternate, and their medians are compared.
	rounds = 5
)

// onBoth measures on one database after the other. newDatabase names an empty one.
func onBoth(t *testing.T, measure func(t *testing.T, name string, newDatabase func() string)) {
	t.Run("sqlite", func(t *testing.T) { measure(t, "SQLite", func() string { return "" }) })
	t.Run("postgres", func(t *testing.T) { measure(t, "PostgreSQL", func() string { return fleettest.Postgres(t) }) })
}

// busyFleet is a server whose SIMULATED devices have all accepted campaign release-2.0.
func busyFleet(t *testing.T, database string) (server, []*fleettest.Puppet) {
	f := fleettest.Start(t, database)
	puppets := f.Puppets(crowdSize)
	f.Launch("2.0", fleet.Spec{})
	rigtest.Must(t, fleettest.Together(puppets, (*fleettest.Puppet).TrySync))
	f.Stop()
	return startFleet(t, f.Options.Data, database, f.AdminToken), puppets
}

func TestFleetIdleCheckIns(t *testing.T) {
	const target, passes = 0.5, 5
	onBoth(t, func(t *testing.T, name string, newDatabase func() string) {
		pawl, puppets := busyFleet(t, newDatabase())
		bare, devices := startBare(t), newCrowd(t, puppets, 0)
		devices.checkIn(t, pawl.address()) // A new replica reads each device once.
		transactions := func() float64 {
			return pawl.metrics(t, `pawl_fleet_transactions_total{kind="read"}`, `pawl_fleet_transactions_total{kind="write"}`)
		}
		var ours, theirs []float64
		before := transactions()
		for range rounds * passes {
			ours, theirs = append(ours, devices.checkIn(t, pawl.address())), append(theirs, devices.checkIn(t, bare.address()))
		}
		used, checkIns, ratio := transactions()-before, rounds*passes*crowdSize, median(ours)/median(theirs)
		record(t, result{
			name + ": idle check-ins", fmt.Sprintf("%.0f/s, %.2f×", median(ours), ratio), fmt.Sprintf("%.0f/s bare", median(theirs)),
			fmt.Sprintf("at least %.1f×", target), ratio >= target,
		})
		record(t, result{
			name + ": transactions meanwhile", fmt.Sprint(used), fmt.Sprint(checkIns, " check-ins"), "under 1 in 1,000", used < float64(checkIns)/1000,
		})
	})
}

func TestFleetWaitingDevices(t *testing.T) {
	const targetRatio, targetKiB = 3, 50
	onBoth(t, func(t *testing.T, name string, newDatabase func() string) {
		var ours, theirs []time.Duration
		var ourKiB, theirKiB []float64
		for round := range rounds {
			// A cancel is final, and memory does not shrink, so each round has new servers.
			t.Run(fmt.Sprint(round), func(t *testing.T) {
				pawl, puppets := busyFleet(t, newDatabase())
				devices := newCrowd(t, puppets, protocol.MaxWait)
				operator := fleettest.Get(client.New(client.Options{URL: pawl.url, Token: pawl.token}))(t)
				took, kib, replies := broadcast(t, pawl, devices, func() {
					fleettest.Get(operator.Cancel(t.Context(), "release-2.0", fleet.Subset{}))(t)
				})
				for _, reply := range replies {
					checkTombstone(t, reply)
				}
				ours, ourKiB = append(ours, took), append(ourKiB, kib)

				bare := startBare(t)
				bare.ask(t, http.MethodPost, "/hold", nil)
				took, kib, _ = broadcast(t, bare, devices, func() { bare.ask(t, http.MethodPost, "/broadcast", replies[0]) })
				theirs, theirKiB = append(theirs, took), append(theirKiB, kib)
			})
		}
		ratio := median(ours).Seconds() / median(theirs).Seconds()
		record(t, result{
			name + ": a cancel reaches 10,000", fmt.Sprintf("%d ms, %.2f×", median(ours).Milliseconds(), ratio), fmt.Sprintf("%d ms bare", median(theirs).Milliseconds()),
			fmt.Sprintf("at most %d×", targetRatio), ratio <= targetRatio,
		})
		record(t, result{
			name + ": a waiting device", fmt.Sprintf("%.1f KiB", median(ourKiB)), fmt.Sprintf("%.1f KiB bare", median(theirKiB)),
			fmt.Sprintf("at most %d KiB", targetKiB), median(ourKiB) <= targetKiB,
		})
	})
}

// broadcast lets the crowd wait, and times an order until the last device has its reply.
func broadcast(t *testing.T, s server, devices crowd, order func()) (took time.Duration, kibEach float64, replies [][]byte) {
	empty := memory(t, s.pid, "VmRSS")
	await := devices.wait(t, s.address())
	s.awaitWaiting(t, len(devices))
	kibEach = (memory(t, s.pid, "VmRSS") - empty) * 1024 / float64(len(devices))
	start := time.Now()
	order()
	last, replies := await()
	return last.Sub(start), kibEach, replies
}

func checkTombstone(t *testing.T, body []byte) {
	var reply protocol.Reply
	rigtest.Must(t, json.Unmarshal(body, &reply))
	if len(reply.Deliveries) != 1 {
		t.Fatalf("a device was told %s", body)
	}
	said := fleettest.Get(fleettest.Get(statement.Parse([]byte(reply.Deliveries[0].Statement)))(t).Decode())(t)
	if intent, _ := said.(statement.Intent); intent.Action != statement.None {
		t.Fatalf("a device was told %+v", said)
	}
}
