package hook

import (
	"cmp"
	"context"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// findDispatcher finds the attempt that this install is, if Pawl dispatched it.
func (s *session) findDispatcher(ctx context.Context, manifest *bundle.Manifest) error {
	if !s.ledgered {
		return nil
	}
	now, err := s.Clock.Now()
	if err != nil {
		return err
	}
	var installing slot.Manifest
	if manifest != nil {
		installing = manifest.Summary.For(s.Env.Get(bundle.SystemVariant))
	}
	return s.Store.Fence(ctx, func(record *campaign.Record) error {
		attempt, matched := record.Dispatcher(now.Boot, installing)
		if attempt != nil {
			s.attempt = attempt.ID
		}
		if matched {
			s.transition = attempt.Transition
		}
		return nil
	})
}

// findStageAttempt takes the transition from the stage's attempt, and keeps the
// confirmed stage from running for one that is superseded or not yet confirmed.
func (s *session) findStageAttempt(ctx context.Context) error {
	if !s.ledgered {
		return nil
	}
	return s.Store.Fence(ctx, func(record *campaign.Record) error {
		if active := record.Active(); s.point == plan.Confirmed && s.attempt == "" && active != nil {
			return reason.CheckRefused.Because("attempt %s is not confirmed; the agent runs the confirmed stage itself once it is", active.ID).
				Then("pawl status")
		}
		// A stage that is run by hand is still that of the running system's attempt.
		if attempt := cmp.Or(record.Attempt(s.attempt), record.Installer()); attempt != nil {
			s.attempt, s.transition = cmp.Or(s.attempt, attempt.ID), attempt.Transition
		}
		if why := s.superseded(record); why != nil {
			return why
		}
		return nil
	})
}

// superseded says why the call's campaign no longer wants its effects, or is
// nil. The boot stage belongs to the system that runs, wanted or not.
func (s *session) superseded(record *campaign.Record) *reason.Reason {
	if s.attempt == "" || s.point == plan.Boot {
		return nil
	}
	attempt := record.Attempt(s.attempt)
	switch {
	case attempt == nil || !record.Desires(attempt.Ticket):
		return reason.EffectSuperseded.Because("the campaign of attempt %s is superseded, so its %s effects send nothing more", s.attempt, s.point)
	case !s.point.IsStage() && attempt.State != protocol.Dispatched:
		return reason.InstallerGone.Because("attempt %s is already %s, so its hook sends nothing more", s.attempt, attempt.State)
	}
	return nil
}

// calledOff says why nothing more may be started, or is nil.
func (s *session) calledOff(ctx context.Context, name string) *reason.Reason {
	switch {
	case ctx.Err() != nil:
		return reason.HookStopped.Because("effect %s was not sent: Pawl was told to stop", name)
	case s.InstallerPresent != nil && !s.InstallerPresent():
		return reason.InstallerGone.Because("effect %s was not sent: the RAUC that started this hook has ended", name)
	}
	return nil
}

// announce revalidates, and commits the record as in flight. Both happen under
// the campaign lock, so a supersession is acknowledged either before the check
// or after the commit. If it returns a refusal, nothing was saved.
func (s *session) announce(ctx context.Context, record effect.Record, b bound) (sending effect.Record, refusal *reason.Reason, err error) {
	err = s.Store.Fence(context.WithoutCancel(ctx), func(campaigns *campaign.Record) error {
		if refusal = s.superseded(campaigns); refusal == nil {
			refusal = s.calledOff(ctx, b.Name)
		}
		at, err := s.moment()
		if refusal != nil || err != nil {
			return err
		}
		sending = record.Sending(b.request, at)
		return s.save(ctx, at, sending)
	})
	return sending, refusal, err
}
