package agent

import (
	"context"
	"fmt"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// act does the tasks that take time, with no lock held. record is the copy that
// they were decided on; what they find is applied to the record as it is by then.
func (a *Agent) act(ctx context.Context, record *campaign.Record, step campaign.Step, w world) error {
	switch step.Do {
	case campaign.Inspect:
		return a.inspect(ctx, w.system)
	case campaign.AskReady:
		return a.try(&a.ready, step, reason.NotReady, "ready_command", a.Commands.Run(ctx, a.Config.ReadyCommand))
	case campaign.Reboot:
		return a.rebootDevice(ctx, step)
	case campaign.Discard:
		return a.discard(ctx, record.Discard, *w.slots)
	case campaign.CheckHealth:
		return a.checkHealth(ctx, record, step)
	case campaign.FallBack:
		return a.fallBack(ctx, record.Observed.Boot)
	case campaign.Stay:
		return a.stay(ctx, *w.slots)
	case campaign.RunStage:
		return a.runConfirmedStage(ctx, record, step)
	default:
		return nil
	}
}

// try remembers how a command ended. While it keeps failing the first words are
// kept, since new ones would be a write to the flash at every try.
func (a *Agent) try(trial *campaign.Trial, step campaign.Step, code reason.Code, name string, outcome error) error {
	now, err := a.Device.Clock.Now()
	failure := trial.Failure
	if outcome == nil {
		failure = nil
	} else if failure == nil || trial.For != step.Ticket {
		failure = code.Because("%s: %v", name, outcome)
	}
	*trial = campaign.Trial{For: step.Ticket, At: now, Failure: failure}
	return err
}

// update applies what a task found to the saved record.
func (a *Agent) update(ctx context.Context, change func(*campaign.Record, clock.Instant) []reason.Entry) error {
	// What has happened is saved even during a shutdown.
	return a.Device.Store.Ordering(context.WithoutCancel(ctx), func(o *state.Ordering) error {
		now, err := a.Device.Clock.Now()
		if err != nil {
			return err
		}
		return o.Commit(change(o.Record, now)...)
	})
}

func (a *Agent) mark(ctx context.Context, mark rauc.Mark, name slot.Name) error {
	if err := a.Installer.Mark(ctx, mark, name); err != nil {
		return fmt.Errorf("mark slot %s %s: %w", name, mark, err)
	}
	return nil
}

// leave takes a slot out of the boot order. The other one is made primary
// first, so that a power cut in between leaves something to boot. Being second
// is not enough, or a later fallback would boot the slot after all.
func (a *Agent) leave(ctx context.Context, bad, primary slot.Name) error {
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
	if err := a.leave(ctx, bad, primary); err != nil {
		return err
	}
	return a.update(ctx, (*campaign.Record).Discarded)
}

func (a *Agent) fallBack(ctx context.Context, boot campaign.Boot) error {
	if err := a.leave(ctx, boot.Slot, boot.FallBackTo); err != nil {
		return err
	}
	return a.update(ctx, func(record *campaign.Record, _ clock.Instant) []reason.Entry {
		record.Observed.Boot.FallBackTo = ""
		return nil
	})
}

// stay leaves the bootloader something to boot, since the running slot may be marked bad already.
func (a *Agent) stay(ctx context.Context, slots slot.Snapshot) error {
	if !slots.HasBootableSpare() {
		if err := a.mark(ctx, rauc.MarkActive, slots.Booted().Name); err != nil {
			return err
		}
	}
	return a.update(ctx, (*campaign.Record).Stay)
}

func (a *Agent) rebootDevice(ctx context.Context, step campaign.Step) error {
	if a.BeforeReboot != nil {
		a.BeforeReboot(ctx)
		recalled := false // The fleet may have answered with a newer intent.
		err := a.Device.Store.Ordering(ctx, func(o *state.Ordering) error {
			recalled = o.Record.MustWithdraw()
			return nil
		})
		if err != nil || recalled {
			return err
		}
	}
	return a.try(&a.reboot, step, reason.RebootFailed, "reboot_command", a.Commands.Run(ctx, a.Config.RebootCommand))
}
