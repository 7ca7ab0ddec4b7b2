package agent

import (
	"context"
	"slices"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
)

const (
	minDoubtInterval = time.Minute
	maxDoubtInterval = 6 * time.Hour
)

// doubtSchedule paces the queries about effects in doubt.
type doubtSchedule struct {
	found bool
	// since is when the present pause began; pause is zero if there is none.
	since    clock.Instant
	interval time.Duration
}

func (s *doubtSchedule) update(ledger *effect.Ledger) {
	unfinished, _ := ledger.Unfinished() // The hook reports a damaged record.
	s.found = slices.ContainsFunc(unfinished, effect.Record.InDoubt)
}

// queryDoubtsIfDue now and then asks targets about effects in doubt, while the agent
// has nothing else to do. It returns the step's wait, shortened if need be.
func (a *Agent) queryDoubtsIfDue(ctx context.Context, record *campaign.Record, wait time.Duration) (time.Duration, error) {
	schedule := &a.doubts
	active := record.Active()
	installing := active != nil && active.State == protocol.Dispatched
	if !schedule.found || installing {
		schedule.interval = 0
		return wait, nil
	}
	now, err := a.Device.Clock.Now()
	if err != nil {
		return errorDelay, err
	}
	if schedule.interval == 0 {
		schedule.since, schedule.interval = now, minDoubtInterval
	}
	left := schedule.interval - now.AtLeastSince(schedule.since)
	if left <= 0 {
		schedule.since, schedule.interval = now, min(2*schedule.interval, maxDoubtInterval)
		defer a.keepWithdrawing(ctx, record)()
		return Immediately, a.Stages.QueryDoubts(ctx)
	}
	if wait == 0 {
		return left, nil
	}
	return min(wait, left), nil
}
