//go:build bench

package bench_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func processorTime(t *testing.T) time.Duration {
	var usage syscall.Rusage
	rigtest.Must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func TestFleetOldCampaigns(t *testing.T) {
	const campaigns, ids, enrolled, target = 100, 1000, 2000, 1.25
	young, old := fleettest.Start(t, ""), fleettest.Start(t, "")
	for campaign := range campaigns {
		names := make([]string, ids)
		for i := range names {
			names[i] = fmt.Sprintf("gone-%d-%d", campaign, i)
		}
		old.Launch("2.0", fleet.Spec{Name: fmt.Sprint("old-", campaign), Selector: "id=" + strings.Join(names, "|")})
	}
	took := map[*fleettest.Fleet][]time.Duration{}
	for round := range rounds {
		for _, f := range []*fleettest.Fleet{young, old} {
			puppets := make([]*fleettest.Puppet, enrolled)
			for i := range puppets {
				puppets[i] = f.NewPuppet(statement.DeviceID(fmt.Sprintf("new-%d-%d", round, i)), nil)
			}
			before := processorTime(t)
			rigtest.Must(t, fleettest.Together(puppets, func(p *fleettest.Puppet) error {
				if err := p.Enrol(f.EnrolmentToken); err != nil {
					return err
				}
				return p.TrySync()
			}))
			took[f] = append(took[f], (processorTime(t)-before)/enrolled)
		}
	}
	ratio := median(took[old]).Seconds() / median(took[young]).Seconds()
	record(t, result{
		"SQLite: an enrolment beside 100 campaigns for 1,000 ids", fmt.Sprintf("%d µs, %.2f×", median(took[old]).Microseconds(), ratio),
		fmt.Sprintf("%d µs with none", median(took[young]).Microseconds()), fmt.Sprintf("at most %v×", target), ratio <= target,
	})
}
