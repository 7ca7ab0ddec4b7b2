package agent

import (
	"context"
	"errors"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
)

// actUnlocked does the tasks that take time, with no lock held. record is the copy that
// they were decided on; what they find is applied to the record as it is by then.
func (a *Agent) actUnlocked(ctx context.Context, record *campaign.Record, step campaign.Step, reported raucState) error {
	switch step.Do {
	case campaign.Discard:
		return a.discard(ctx, record)
	case campaign.MakeBootable:
		return a.makeBootable(ctx, record, step)
	case campaign.FallBack:
		return a.noteMarks(a.fallBack(ctx, record.Observed.Boot))
	case campaign.CancelFallBack:
		return a.noteMarks(a.cancelFallBack(ctx, record))
	case campaign.Dispatch, campaign.ReuseSlot, campaign.Activate, campaign.Satisfy, campaign.FailHealthCheck, campaign.FailLinkCheck:
		return nil
	default:
		return a.awaitOutside(ctx, record, step, reported)
	}
}

// awaitOutside does the tasks that last as long as somebody else likes.
func (a *Agent) awaitOutside(ctx context.Context, record *campaign.Record, step campaign.Step, reported raucState) error {
	defer a.keepWithdrawing(ctx, record)()
	switch step.Do {
	case campaign.Verify:
		return a.verify(ctx, record, reported.slots.Service)
	case campaign.VerifySpare:
		return a.verifySpare(ctx, record, step, reported.slots.Service)
	case campaign.Inspect:
		return a.inspect(ctx, reported.system)
	case campaign.AskProduct:
		return a.askProduct(ctx, *step.Question)
	case campaign.Reboot:
		return a.rebootDevice(ctx, step)
	case campaign.CheckHealth:
		return a.checkHealth(ctx, record, step)
	case campaign.CheckIn:
		a.checkIn(ctx)
		return nil
	case campaign.CheckInBeforeDispatch:
		return a.checkInBeforeDispatch(ctx, step)
	case campaign.FinishConfirmation:
		_, err := a.markGood(ctx, record.Observed.Boot)
		return err
	case campaign.RunBootStage:
		return a.makeUpBootStage(ctx, record, step)
	case campaign.RunConfirmedStage:
		return a.runConfirmedStage(ctx, record, step)
	default:
		return nil
	}
}

// recordResult remembers how a command ended. While it keeps failing the first words are
// kept, since new ones would be a write to the flash at every try.
func (a *Agent) recordResult(result *campaign.CommandResult, step campaign.Step, code reason.Code, name string, outcome error) error {
	now, err := a.Device.Clock.Now()
	if reason.Is(outcome, reason.EffectLater) {
		code = reason.EffectLater
	}
	failure, since := result.Failure, result.FailingSince
	if outcome == nil {
		failure = nil
	} else if failure == nil || failure.Code != code || result.Intent != step.Intent {
		failure, since = code.Because("%s: %v", name, outcome), now
	}
	*result = campaign.CommandResult{Intent: step.Intent, At: now, Failure: failure, FailingSince: since, Output: reason.OutputOf(outcome)}
	a.justRan = result
	return err
}

// update applies what a task found to the saved record.
func (a *Agent) update(ctx context.Context, change func(*campaign.Record, clock.Instant) []reason.Entry) error {
	// What has happened is saved even during a shutdown.
	return a.Device.Store.WithCampaign(context.WithoutCancel(ctx), func(tx *state.CampaignTx) error {
		now, err := a.Device.Clock.Now()
		if err != nil {
			return err
		}
		return tx.Commit(change(tx.Record, now)...)
	})
}

// verify reads the active attempt's slots, which RAUC's status cannot vouch for.
func (a *Agent) verify(ctx context.Context, record *campaign.Record, service string) error {
	id := record.Active().ID
	for _, name := range record.SlotsToVerify() {
		err := a.Installer.Verify(ctx, name)
		if errors.Is(err, rauc.ErrNotWhole) {
			return a.update(ctx, func(record *campaign.Record, now clock.Instant) []reason.Entry {
				return record.FailVerification(id, err, now)
			})
		} else if err != nil {
			return err
		}
	}
	a.verified = campaign.Verified{Attempt: id, Service: service}
	return nil
}

func (a *Agent) rebootDevice(ctx context.Context, step campaign.Step) error {
	fallBack := step.Intent == campaign.IntentID{}
	if a.CheckIn != nil {
		a.CheckIn(ctx)
		if ready, err := a.stillReady(ctx, step.Question); !ready {
			return err
		}
		recalled := false // The fleet may have answered with a newer intent, or a hold.
		err := a.Device.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
			err := a.noteLink(tx)
			recalled = !fallBack && !tx.Record.AwaitsReboot()
			return err
		})
		if err != nil || recalled {
			return err
		}
	}
	return a.recordResult(&a.reboot, step, reason.RebootFailed, "reboot_command", a.runRebootCommand(ctx, fallBack))
}
