package agent

import (
	"context"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/platform/logline"
	"pawl/internal/wire/reason"
)

// keepWithdrawing sees to it that a slow task cannot leave a superseded or held slot
// primary. Only a step starts an attempt, so without one there is nothing to watch.
func (a *Agent) keepWithdrawing(ctx context.Context, record *campaign.Record) (stop func()) {
	if a.Meanwhile == nil || record.Active() == nil {
		return func() {}
	}
	return a.Meanwhile(ctx)
}

// Withdraw takes a slot out of the boot order if the record asks for that. It is
// the part of a step that may run while another step waits for a slow task.
func (a *Agent) Withdraw(ctx context.Context) error {
	var record campaign.Record
	err := a.Device.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
		record = *tx.Record
		return nil
	})
	if due := record.MustWithdraw() || record.MustDeactivate() || record.Discard != ""; err != nil || !due {
		return err
	}
	reported := a.queryRAUC(ctx)
	if reported.slots == nil {
		return nil // RAUC's next change wakes the caller.
	}
	err = a.update(ctx, func(saved *campaign.Record, now clock.Instant) []reason.Entry {
		entries := saved.Observe(campaign.Facts{Now: now, Compatible: reported.system.Compatible, Slots: reported.slots}, a.settings)
		record = *saved
		return entries
	})
	if err != nil || record.Discard == "" {
		return err
	}
	return a.discard(ctx, &record)
}

// withdrawOnChange is Options.Meanwhile for an agent whose loop is woken by wake.
// It may use up a wake, since a step that did a task is always followed by another.
func (a *Agent) withdrawOnChange(ctx context.Context, wake <-chan struct{}) (stop func()) {
	watching, cancel := context.WithCancel(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for sleep(watching, errorDelay, wake); watching.Err() == nil; sleep(watching, errorDelay, wake) {
			if err := a.Withdraw(ctx); err != nil && ctx.Err() == nil {
				logline.Error("a superseded or held slot is still in the boot order", "error", err)
				sleep(watching, minErrorDelay, nil)
			}
			if a.AfterStep != nil {
				a.AfterStep()
			}
		}
	}()
	return func() {
		cancel()
		<-done
	}
}
