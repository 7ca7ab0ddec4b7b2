package hook

import (
	"context"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/device/state"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/reason"
)

// A precondition that says "later" is asked again after a pause that doubles between these.
const (
	minLaterPause = 250 * time.Millisecond
	maxLaterPause = 5 * time.Second
)

// whyNotNow is what a precondition's answer has against a dispatch, or nil.
func whyNotNow(name string, answer effect.Answer) *reason.Reason {
	switch answer.Outcome {
	case effect.OutcomeDone:
		return nil
	case effect.OutcomeAbsent:
		return reason.EffectLater.Because("effect %s waits: its precondition says later (%s)", name, answer.Detail)
	default:
		return reason.CheckRefused.Because("effect %s was not sent: its precondition refused (%s)", name, answer.Detail)
	}
}

// runWhenReady is runLedgered that sits out a "later", in an install of the agent's. To fail would
// have RAUC write the slot again for each try, and an agent that is older than the hook count them.
// A stage is simply run again, and nobody could cancel the wait of an install by hand.
func (s *session) runWhenReady(ctx context.Context, b boundEffect) (Result, error) {
	mayWait := !s.point.IsStage() && s.owner.Attempt != "" && !b.Optional()
	for dispatches, pause := 0, minLaterPause; ; {
		result, err := s.runLedgered(ctx, b)
		dispatches += result.Dispatches
		result.Dispatches = dispatches
		if later := result.Why != nil && result.Why.Code == reason.EffectLater; err != nil || !later || !mayWait {
			return result, err
		}
		if err := s.noteWait(ctx, result.Why); err != nil {
			return result, err
		}
		// The attempt keeps its reason if the wait is cut short, and is then given back.
		if result.Why = s.awaitPrecondition(ctx, b, &pause); result.Why != nil {
			return result, nil //nolint:nilerr // The reason is the effect's result.
		}
		if err := s.noteWait(ctx, nil); err != nil {
			return result, err
		}
	}
}

func (s *session) noteWait(ctx context.Context, why *reason.Reason) error {
	return s.Store.WithCampaign(context.WithoutCancel(ctx), func(tx *state.CampaignTx) error {
		now, err := s.Clock.Now()
		if err != nil {
			return err
		}
		return tx.Commit(tx.Record.NoteHookWait(s.owner.Attempt, why, now)...)
	})
}

// awaitPrecondition returns nil once the precondition says anything but "later", or else why the hook must
// stop. It holds no lock, writes nothing and asks no target. While the fleet holds the device, it waits on.
func (s *session) awaitPrecondition(ctx context.Context, b boundEffect, pause *time.Duration) *reason.Reason {
	ask, command := *b.precondition, *b.precondition.Command
	ask.Command, command.Quiet = &command, true
	for {
		_ = s.Clock.Sleep(ctx, *pause) // checkStopped tells of a context that has ended.
		*pause = min(2**pause, maxLaterPause)
		if why := s.checkStopped(ctx, b.Name); why != nil {
			return why
		}
		held := false
		if err := s.fence(context.WithoutCancel(ctx), func(record *campaign.Record, now clock.Instant) *reason.Reason {
			held = record.HoldsWaitingHook(s.owner.Attempt)
			return s.checkSuperseded(record, now)
		}); err != nil {
			return reason.Of(err)
		}
		if !held && s.Targets.Call(ctx, ask).Outcome != effect.OutcomeAbsent {
			return s.checkStopped(ctx, b.Name)
		}
	}
}
