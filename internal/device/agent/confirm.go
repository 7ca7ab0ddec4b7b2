package agent

import (
	"cmp"
	"context"

	"pawl/internal/device/campaign"
	"pawl/internal/device/hook/plan"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// checkHealth makes one try at confirming the running slot: the boot stage of
// effects until it has passed, then health_command.
func (a *Agent) checkHealth(ctx context.Context, record *campaign.Record, step campaign.Step) error {
	boot := record.Observed.Boot
	if !boot.BootStagePassed {
		if failure := a.runBootStage(ctx, record); failure != nil {
			return a.recordResult(&a.health, step, reason.AwaitingHealth, "the boot stage", failure)
		}
		if !a.bootStageWaits {
			a.health.Failure = nil
		}
	}
	if !a.settings.ExternalConfirm {
		var failure error
		if len(a.Config.HealthCommand) > 0 {
			failure = a.Commands.Run(ctx, a.Config.HealthCommand)
		}
		if err := a.recordResult(&a.health, step, reason.AwaitingHealth, "health_command", failure); err != nil {
			return err
		}
		if failure == nil {
			_, err := a.markGood(ctx, boot)
			return err
		}
		if a.bootStageWaits {
			return nil // The check may need the stage's work, so the next one tries that again.
		}
	}
	return a.update(ctx, func(record *campaign.Record, _ clock.Instant) []reason.Entry {
		record.Observed.Boot.BootStagePassed = true
		a.noteSkippedBootStage(record)
		return nil
	})
}

// Confirm confirms the running slot on the word of the product's own service.
// It may run in any process, beside the agent or without one.
func (a *Agent) Confirm(ctx context.Context) (reason.Entry, error) {
	reported := a.queryRAUC(ctx)
	if reported.unreachable != nil {
		return reason.Entry{}, reported.unreachable
	} else if reported.slots == nil {
		return reason.Entry{}, reason.InstallerBusy.Because("RAUC is installing, and can mark no slot meanwhile").Then("try again")
	}
	var record campaign.Record
	err := a.Device.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
		now, err := a.Device.Clock.Now()
		if err != nil {
			return err
		}
		entries := tx.Record.ObserveBoot(campaign.Facts{Now: now, Compatible: reported.system.Compatible, Slots: reported.slots}, a.settings)
		record = *tx.Record
		return tx.Commit(entries...)
	})
	if err != nil {
		return reason.Entry{}, err
	}
	boot := record.Observed.Boot
	if boot.Health == protocol.HealthPassed {
		return reason.HealthPassed.Because("slot %s is already confirmed", boot.Slot).Entry(reason.Duplicate), nil
	}
	if err := record.MayConfirm(); err != nil {
		return reason.Entry{}, err
	}
	if !boot.BootStagePassed {
		if err := a.runBootStage(ctx, &record); err != nil {
			return reason.Entry{}, err
		}
	}
	return a.markGood(ctx, boot)
}

// markGood tells the bootloader and then the record. It keeps the lock
// throughout, so that it cannot cross the decision to fall back.
func (a *Agent) markGood(ctx context.Context, checked campaign.Boot) (answer reason.Entry, err error) {
	err = a.Device.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
		now, err := a.Device.Clock.Now()
		if err != nil {
			return err
		}
		if boot := tx.Record.Observed.Boot; boot.Slot != checked.Slot || boot.Since.Boot != now.Boot {
			return reason.Failure.Because("the state changed while slot %s was checked", checked.Slot).Then("try again")
		}
		if err := cmp.Or(tx.Record.MayConfirm(), tx.Record.AwaitReading(now)); err != nil {
			return err
		}
		a.noteSkippedBootStage(tx.Record)
		if waits := tx.Record.DeferConfirmation(a.settings); waits != nil {
			answer = waits.Entry(reason.Deferred)
			return tx.Commit()
		}
		if err := a.noteMarks(a.markBootedGood(ctx, tx.Record)); err != nil {
			return err
		}
		answer = tx.Record.ConfirmedReason().Entry(reason.Accepted)
		return tx.Commit(tx.Record.Confirm(now)...)
	})
	return answer, err
}

func (a *Agent) runConfirmedStage(ctx context.Context, record *campaign.Record, step campaign.Step) error {
	failure := a.runStage(ctx, plan.Confirmed, record)
	if reason.Is(failure, reason.EffectSuperseded) {
		return nil // The gate has closed, and the next step finds the stage owed.
	}
	if err := a.recordResult(&a.confirmedStage, step, reason.StageWaiting, "the confirmed stage", failure); err != nil || failure != nil {
		return err
	}
	return a.update(ctx, func(record *campaign.Record, _ clock.Instant) []reason.Entry {
		record.FinishConfirmedStage()
		return nil
	})
}
