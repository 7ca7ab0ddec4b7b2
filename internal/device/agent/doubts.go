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
	firstDoubtPause = time.Minute
	lastDoubtPause  = 6 * time.Hour
)

// doubtMemo paces the queries about effects in doubt.
type doubtMemo struct {
	found bool
	// since is when the present pause began; pause is zero if there is none.
	since clock.Instant
	pause time.Duration
}

func (m *doubtMemo) look(ledger *effect.Ledger) {
	unfinished, _ := ledger.Unfinished() // The hook reports a damaged record.
	m.found = slices.ContainsFunc(unfinished, effect.Record.InDoubt)
}

// settleDoubts now and then asks targets about effects in doubt, while the agent
// has nothing else to do. It returns the step's wait, shortened if need be.
func (a *Agent) settleDoubts(ctx context.Context, record *campaign.Record, wait time.Duration) (time.Duration, error) {
	memo := &a.doubts
	active := record.Active()
	installing := active != nil && active.State == protocol.Dispatched
	if !memo.found || installing {
		memo.pause = 0
		return wait, nil
	}
	now, err := a.Device.Clock.Now()
	if err != nil {
		return errorPause, err
	}
	if memo.pause == 0 {
		memo.since, memo.pause = now, firstDoubtPause
	}
	left := memo.pause - now.AtLeastSince(memo.since)
	if left <= 0 {
		memo.since, memo.pause = now, min(2*memo.pause, lastDoubtPause)
		return Again, a.Stages.Reconcile(ctx)
	}
	if wait == 0 {
		return left, nil
	}
	return min(wait, left), nil
}
