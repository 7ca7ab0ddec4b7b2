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
	reported := a.queryRAUC(ctx)
	if ctx.Err() != nil {
		return 0, ctx.Err() // A shutdown is no fault of RAUC's, to be saved as one.
	}
	a.readZone()
	var (
		step   campaign.Step
		record campaign.Record
	)
	err = a.Device.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
		facts, err := a.gatherFacts(ctx, tx, reported)
		if err != nil {
			return err
		}
		entries := tx.Record.Observe(facts, a.settings)
		entries = append(entries, tx.Record.ObserveLink(facts, a.settings)...)
		tx.Record.NoteRedos(facts, a.Stages.Confirmed)
		if facts.HasUnfinished {
			entries = append(entries, a.Device.FollowAbandoned(ctx, tx.Record, facts.Now)...)
		}
		// What is worth fetching or reading depends on what has just been observed.
		facts.Bundle = a.wantBundleIfAllowed(tx.Record, reported.system, &facts)
		if tx.Record.SlotWithStageLeft() != nil {
			facts.Stage = a.Stages.Confirmed()
		}
		step = tx.Record.Next(facts, a.settings)
		if step.Do != campaign.Satisfy && step.Do != campaign.ReuseSlot {
			entries = append(entries, tx.Record.NoteOwedStage(facts)...)
		}
		if step.Do == "" {
			a.bundle.stream.idled, a.checkedIn = true, campaign.CommandResult{}
			entries = append(entries, tx.Record.SetHoldOf(step, facts)...)
		}
		if err := tx.Commit(entries...); err != nil {
			return err
		}
		a.ageAnswers(step)
		record = *tx.Record
		return a.actLocked(ctx, tx, step, facts)
	})
	switch {
	case err != nil:
	case step.Do == "":
		a.cleanCache(&record)
		a.noteMilestone(&record)
		if a.OnIdle != nil {
			a.OnIdle(record.Activity())
		}
		return a.queryDoubtsIfDue(ctx, &record, step.Wait)
	default:
		err = a.actUnlocked(ctx, &record, step, reported)
	}
	if err != nil {
		a.expireCheckIn()
		return errorDelay, errors.Join(err, a.saveHold(ctx, err))
	}
	return Immediately, nil
}

// actLocked does the tasks that must not cross a supersession. The lock that
// Next decided under is still held, and acceptance needs the same one.
func (a *Agent) actLocked(ctx context.Context, tx *state.CampaignTx, step campaign.Step, facts campaign.Facts) error {
	switch step.Do {
	case campaign.Dispatch:
		a.madeBootable = campaign.CommandResult{}
		return a.dispatch(ctx, tx, facts)
	case campaign.ReuseSlot:
		return a.reuseSlot(ctx, tx, facts)
	case campaign.Activate:
		a.madeBootable = campaign.CommandResult{}
		if err := a.mark(ctx, rauc.MarkActive, tx.Record.Active().Target); err != nil {
			return err
		}
		tx.Record.Activated(facts.Now)
		return tx.Commit()
	case campaign.Satisfy:
		return tx.Commit(tx.Record.Satisfy(newAttemptID(a.Random), facts))
	case campaign.FailHealthCheck:
		a.markFailures = markFailures{} // The fall-back's own marks may yet work.
		return tx.Commit(tx.Record.FailHealthCheck(facts, a.settings)...)
	case campaign.FailLinkCheck:
		return tx.Commit(tx.Record.FailLinkCheck(facts, a.settings))
	case campaign.Reboot:
		return tx.Commit(tx.Record.Rebooting())
	default:
		return nil
	}
}

func (a *Agent) dispatch(ctx context.Context, tx *state.CampaignTx, facts campaign.Facts) error {
	if a.CheckSlots != nil {
		if err := a.CheckSlots(*facts.Slots); err != nil {
			return err
		}
	}
	entries, err := a.doubtUnseenInstalls(ctx, tx, facts)
	if err != nil {
		return err
	}
	id := newAttemptID(a.Random)
	entries = append(entries, tx.Record.Dispatch(id, facts))
	tx.Record.NoteOldFaults(a.Config.ImageFaults())
	tx.Record.NoteLinkBeforeReboot(facts.Link, a.settings) // The power may fail as soon as RAUC has activated the slot.
	if err := tx.CommitDispatch(entries...); err != nil {
		return err
	}
	a.checkedIn = campaign.CommandResult{}
	a.beginStream(tx.Record.Active())
	// A shutdown must not turn a request that is about to arrive into a doubt.
	err = a.Installer.Install(context.WithoutCancel(ctx), rauc.Request{Source: a.bundle.source, Transaction: string(id)})
	if errors.Is(err, rauc.ErrBusy) || errors.Is(err, rauc.ErrNotStarted) {
		return tx.Commit(tx.Record.NotStarted(err, facts.Now))
	}
	// After any other error the attempt stays dispatched, and the slots will tell.
	return err
}

// doubtUnseenInstalls precedes each attempt, since state with no mirror may have gone back to before an install.
func (a *Agent) doubtUnseenInstalls(ctx context.Context, tx *state.CampaignTx, facts campaign.Facts) ([]reason.Entry, error) {
	if !a.settings.Unmirrored {
		return nil, nil
	}
	return a.Device.DoubtUnseenInstalls(ctx, tx.Record, *facts.Slots, facts.Now)
}

// saveHold saves why a step failed, so that pawl status can show it.
func (a *Agent) saveHold(ctx context.Context, failure error) error {
	if ctx.Err() != nil || errors.Is(failure, rauc.ErrBusy) {
		return nil //nolint:nilerr // Neither a shutdown nor a busy RAUC is a hold.
	}
	err := a.Device.Store.WithCampaign(ctx, func(tx *state.CampaignTx) error {
		return tx.Commit(tx.Record.SetHold(reason.Of(failure))...)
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
