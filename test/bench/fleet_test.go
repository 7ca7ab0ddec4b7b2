//go:build bench

package bench_test

import (
	"fmt"
	"testing"

	"pawl/internal/fleet"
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
		var ours, theirs []float64
		before := pawl.transactions(t)
		for range rounds * passes {
			ours, theirs = append(ours, devices.checkIn(t, pawl.address())), append(theirs, devices.checkIn(t, bare.address()))
		}
		used, checkIns, ratio := pawl.transactions(t)-before, rounds*passes*crowdSize, median(ours)/median(theirs)
		record(t, result{
			name + ": idle check-ins", fmt.Sprintf("%.0f/s, %.2f×", median(ours), ratio), fmt.Sprintf("%.0f/s bare", median(theirs)),
			fmt.Sprintf("at least %.1f×", target), ratio >= target,
		})
		record(t, result{
			name + ": transactions meanwhile", fmt.Sprint(used), fmt.Sprint(checkIns, " check-ins"), "under 1 in 1,000", used < float64(checkIns)/1000,
		})
	})
}
