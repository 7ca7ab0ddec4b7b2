package agent

import (
	"context"
	"fmt"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/logline"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// inventoryRetry is the pause after inventory_command has failed, as before the modem is up. It doubles each time.
const inventoryRetry = 10 * time.Second

// keepInventory keeps the labels of inventory_command up to date until the context ends. It runs
// beside the loop, which a command that hangs must not hold up. The labels are saved, so that
// neither a restart nor a failure takes the device out of the campaigns that select by them.
func (a *Agent) keepInventory(ctx context.Context, commands Exec) {
	if len(a.Config.InventoryCommand) == 0 {
		if saved, err := a.Device.Store.PeekCampaign(); err == nil && saved.Inventory != "" {
			_ = a.saveInventory(ctx, nil) // The loop reports state that cannot be written.
		}
		return
	}
	failures, interval := 0, a.Config.InventoryInterval.Duration
	for logged := false; ctx.Err() == nil; {
		pause := interval
		problem, failed := a.takeInventory(ctx, commands)
		if failed {
			pause, failures = min(inventoryRetry<<min(failures, 20), interval), failures+1
		} else {
			failures = 0
		}
		// Once in a run of the agent, since a modem that comes and goes would wear the flash.
		if problem != nil && !logged && ctx.Err() == nil {
			logline.Warn(problem.Text, "code", problem.Code)
			logged = a.Device.Store.LogNews(ctx, problem.Entry(reason.Noted)) == nil
		}
		sleep(ctx, pause, a.inventoryDue)
	}
}

func (a *Agent) takeInventory(ctx context.Context, commands Exec) (problem *reason.Reason, failed bool) {
	printed, err := commands.Output(ctx, a.Config.InventoryCommand, protocol.MaxInventoryBytes)
	if err != nil {
		return reason.InventoryFailed.Because("inventory_command failed, so its labels stay as they were (%v)", err), true
	}
	labels, badLine := protocol.ParseInventory(printed, a.Config.Fleet.Labels)
	if err := a.saveInventory(ctx, labels); err != nil {
		return reason.Of(err), true
	}
	if badLine != nil {
		return reason.InventoryFailed.Because("inventory_command printed a line that is left out: %v", badLine), false
	}
	return nil, false
}

func (a *Agent) saveInventory(ctx context.Context, labels map[string]string) error {
	return a.Device.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
		tx.Record.SetInventory(labels)
		return tx.CommitStatement()
	})
}

// noteMilestone has the inventory taken again when an install or a stage may have changed it.
func (a *Agent) noteMilestone(record *campaign.Record) {
	var last campaign.Attempt
	if count := len(record.Attempts); count > 0 {
		last = record.Attempts[count-1]
	}
	boot := record.Observed.Boot
	milestone := fmt.Sprint(last.ID, last.State, boot.Health, boot.BootStageOwed, record.SlotWithStageLeft() == nil)
	if milestone != a.milestone {
		a.milestone = milestone
		a.inventoryDue.Raise()
	}
}
