package agent

import (
	"context"
	"time"

	"pawl/internal/device/campaign"
)

const (
	// maxReadyAge is how long a check-in may take before a ready command is asked again.
	maxReadyAge = 2 * time.Second
	// minCheckInInterval keeps a dispatch that fails again and again from checking in each time.
	minCheckInInterval = time.Minute
)

// checkInBeforeDispatch tries the fleet once. Its answer is in the record when this returns.
func (a *Agent) checkInBeforeDispatch(ctx context.Context, step campaign.Step) error {
	began, err := a.Device.Clock.Now()
	if err != nil {
		return err
	}
	a.checkIn(ctx)
	now, err := a.Device.Clock.Now()
	if err != nil || now.AtLeastSince(began) > maxReadyAge {
		a.answers[campaign.InstallGate].Stale = true
	}
	a.checkedIn = campaign.CommandResult{Intent: step.Intent, At: now}
	return err
}

// expireCheckIn is called after a step that failed, since the next may come much later.
func (a *Agent) expireCheckIn() {
	if now, err := a.Device.Clock.Now(); err != nil || now.AtLeastSince(a.checkedIn.At) >= minCheckInInterval {
		a.checkedIn = campaign.CommandResult{}
	}
}
