package agent

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/state"
	"pawl/internal/rauc"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Step observes, decides, and does at most one thing. It returns how soon to
// step again if nothing happens meanwhile; zero means never.
func (a *Agent) Step(ctx context.Context) (wait time.Duration, err error) {
	world := a.askInstaller(ctx)
	if ctx.Err() != nil {
		return 0, ctx.Err() // A shutdown is no fault of RAUC's, to be saved as one.
	}
	var (
		step   campaign.Step
		record campaign.Record
	)
	err = a.Device.Store.Ordering(ctx, func(o *state.Ordering) error {
		facts, err := a.gather(ctx, o, world)
		if err != nil {
			return err
		}
		entries := o.Record.Observe(facts, a.settings)
		step = o.Record.Next(facts, a.settings)
		if step.Do == "" {
			a.bundle.stream.idled = true
			entries = append(entries, o.Record.SetHold(step.Hold)...)
		}
		if err := o.Commit(entries...); err != nil {
			return err
		}
		// Readiness is good for the step that follows it and for no later one.
		if a.ready.Failure == nil {
			a.ready = campaign.Trial{}
		}
		record = *o.Record
		return a.actFenced(ctx, o, step, facts)
	})
	switch {
	case err != nil:
	case step.Do == "":
		a.cleanCache(&record)
		if a.OnRest != nil {
			a.OnRest(record.Activity())
		}
		return a.settleDoubts(ctx, &record, step.Wait)
	default:
		err = a.act(ctx, &record, step, world)
	}
	if err != nil {
		return errorPause, errors.Join(err, a.hold(ctx, err))
	}
	return Again, nil
}

// actFenced does the tasks that must not cross a supersession. The lock that
// Next decided under is still held, and acceptance needs the same one.
func (a *Agent) actFenced(ctx context.Context, o *state.Ordering, step campaign.Step, facts campaign.Facts) error {
	switch step.Do {
	case campaign.Dispatch:
		return a.dispatch(ctx, o, facts)
	case campaign.Activate:
		if err := a.mark(ctx, rauc.MarkActive, o.Record.Active().Target); err != nil {
			return err
		}
		o.Record.Activated(facts.Now)
		return o.Commit()
	case campaign.Satisfy:
		return o.Commit(o.Record.Satisfy(newAttemptID(a.Random), facts))
	case campaign.GiveUp:
		return o.Commit(o.Record.GiveUp(facts, a.settings)...)
	case campaign.SkipStage:
		return o.Commit(o.Record.SkipStage())
	case campaign.Reboot:
		return o.Commit(o.Record.Rebooting())
	default:
		return nil
	}
}

func (a *Agent) dispatch(ctx context.Context, o *state.Ordering, facts campaign.Facts) error {
	if a.CheckSlots != nil {
		if err := a.CheckSlots(*facts.Slots); err != nil {
			return err
		}
	}
	id := newAttemptID(a.Random)
	if err := o.CommitDispatch(o.Record.Dispatch(id, facts)); err != nil {
		return err
	}
	// A shutdown must not turn a request that is about to arrive into a doubt.
	err := a.Installer.Install(context.WithoutCancel(ctx), rauc.Request{Source: a.bundle.source, Transaction: string(id)})
	if errors.Is(err, rauc.ErrBusy) || errors.Is(err, rauc.ErrNotStarted) {
		return o.Commit(o.Record.NotStarted(err, facts.Now))
	}
	// After any other error the attempt stays dispatched, and the slots will tell.
	return err
}

// hold saves why a step failed, so that pawl status can show it.
func (a *Agent) hold(ctx context.Context, failure error) error {
	if ctx.Err() != nil || errors.Is(failure, rauc.ErrBusy) {
		return nil //nolint:nilerr // Neither a shutdown nor a busy RAUC is a hold.
	}
	err := a.Device.Store.Ordering(ctx, func(o *state.Ordering) error {
		return o.Commit(o.Record.SetHold(reason.Of(failure))...)
	})
	if err != nil && err.Error() == failure.Error() {
		return nil // The state itself is at fault, which the caller already has.
	}
	return err
}

// newAttemptID draws a version 4 UUID, the form of a RAUC transaction id.
func newAttemptID(random io.Reader) statement.AttemptID {
	var id [16]byte
	_, _ = io.ReadFull(random, id[:]) // crypto/rand never fails.
	id[6], id[8] = id[6]&0x0f|0x40, id[8]&0x3f|0x80
	return statement.AttemptID(fmt.Sprintf("%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:]))
}
