package agent

import (
	"context"
	"errors"
	"fmt"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// actUnlocked does the tasks that take time, with no lock held. record is the copy that
// they were decided on; what they find is applied to the record as it is by then.
func (a *Agent) actUnlocked(ctx context.Context, record *campaign.Record, step campaign.Step, reported raucState) error {
	switch step.Do {
	case campaign.Discard:
		return a.discard(ctx, record.Discard, *reported.slots)
	case campaign.FallBack:
		return a.fallBack(ctx, record.Observed.Boot)
	case campaign.CancelFallBack:
		return a.cancelFallBack(ctx, *reported.slots)
	case campaign.Dispatch, campaign.Activate, campaign.Satisfy, campaign.FailHealthCheck, campaign.FailLinkCheck:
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
	case campaign.Inspect:
		return a.inspect(ctx, reported.system)
	case campaign.CheckReady:
		return a.recordResult(&a.ready, step, reason.NotReady, "ready_command", a.Commands.Run(ctx, a.Config.ReadyCommand))
	case campaign.Reboot:
		return a.rebootDevice(ctx, step)
	case campaign.CheckHealth:
		return a.checkHealth(ctx, record, step)
	case campaign.CheckIn:
		a.checkIn(ctx)
		return nil
	case campaign.FinishConfirmation:
		_, err := a.markGood(ctx, record.Observed.Boot)
		return err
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
	failure := result.Failure
	if outcome == nil {
		failure = nil
	} else if failure == nil || result.Intent != step.Intent {
		failure = code.Because("%s: %v", name, outcome)
	}
	*result = campaign.CommandResult{Intent: step.Intent, At: now, Failure: failure}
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

func (a *Agent) mark(ctx context.Context, mark rauc.Mark, name slot.Name) error {
	if err := a.Installer.Mark(ctx, mark, name); err != nil {
		return fmt.Errorf("mark slot %s %s: %w", name, mark, err)
	}
	return nil
}

// switchSlots takes a slot out of the boot order. The other one is made primary
// first, so that a power cut in between leaves something to boot. Being second
// is not enough, or a later fallback would boot the slot after all.
func (a *Agent) switchSlots(ctx context.Context, bad, primary slot.Name) error {
	if primary != "" {
		if err := a.mark(ctx, rauc.MarkActive, primary); err != nil {
			return err
		}
	}
	return a.mark(ctx, rauc.MarkBad, bad)
}

func (a *Agent) discard(ctx context.Context, bad slot.Name, slots slot.Snapshot) error {
	primary := slots.Booted().Name
	if slots.Primary == primary {
		primary = ""
	}
	if err := a.switchSlots(ctx, bad, primary); err != nil {
		return err
	}
	return a.update(ctx, (*campaign.Record).Discarded)
}

func (a *Agent) fallBack(ctx context.Context, boot campaign.Boot) error {
	if err := a.switchSlots(ctx, boot.Slot, boot.FallBackTo); err != nil {
		return err
	}
	return a.update(ctx, func(record *campaign.Record, _ clock.Instant) []reason.Entry {
		record.Observed.Boot.FallBackTo = ""
		return nil
	})
}

// cancelFallBack leaves the bootloader something to boot, since the running slot may be marked bad already.
func (a *Agent) cancelFallBack(ctx context.Context, slots slot.Snapshot) error {
	if !slots.HasBootableSpare() {
		if err := a.mark(ctx, rauc.MarkActive, slots.Booted().Name); err != nil {
			return err
		}
	}
	return a.update(ctx, (*campaign.Record).CancelFallBack)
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
	if a.BeforeReboot != nil {
		a.BeforeReboot(ctx)
		recalled := false // The fleet may have answered with a newer intent.
		err := a.Device.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
			recalled = step.Intent != campaign.IntentID{} && !tx.Record.AwaitsReboot()
			return a.noteLink(tx)
		})
		if err != nil || recalled {
			return err
		}
	}
	return a.recordResult(&a.reboot, step, reason.RebootFailed, "reboot_command", a.Commands.Run(ctx, a.Config.RebootCommand))
}
