package hook

import (
	"cmp"
	"context"

	"pawl/internal/device/campaign"
	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// findInstallAttempt finds the attempt under way, which this install is taken to be.
func (s *session) findInstallAttempt(ctx context.Context, manifest *bundle.Manifest) error {
	if s.ledgered {
		return s.readInstallAttempt(ctx, manifest)
	}
	// A call that needs no ledger must also work where the state is lost. Nothing
	// can be superseded in a record that cannot be read.
	if s.Store != nil && s.Store.Exists() {
		_ = s.readInstallAttempt(ctx, manifest)
	}
	return nil
}

func (s *session) readInstallAttempt(ctx context.Context, manifest *bundle.Manifest) error {
	now, err := s.Clock.Now()
	if err != nil {
		return err
	}
	var installing slot.Manifest
	if manifest != nil {
		installing = manifest.Summary.For(s.Env.Get(bundle.SystemVariant))
	}
	return s.Store.Fence(ctx, func(record *campaign.Record) error {
		attempt, matched := record.DispatchedAttempt(now.Boot, installing)
		if attempt != nil {
			s.owner.Attempt = attempt.ID
		}
		if matched {
			s.owner.Transition = attempt.Transition
		}
		return nil
	})
}

// admitStage finds the attempt that a stage belongs to, unless the record refuses the stage.
func (s *session) admitStage(ctx context.Context) error {
	return s.fence(ctx, func(record *campaign.Record, now clock.Instant) *reason.Reason {
		s.owner, s.onTrial = record.StageOwner(s.owner.Attempt), record.OnTrial()
		if s.point == plan.Boot {
			return record.CheckBootStage(now)
		}
		return record.CheckConfirmedStage(now)
	})
}

// fence returns what check says of the campaign record. Effects with no
// ledger need no state, but a confirmed stage heeds whatever state there is.
func (s *session) fence(ctx context.Context, check func(*campaign.Record, clock.Instant) *reason.Reason) error {
	if s.Store == nil || !s.Store.Exists() {
		return nil
	}
	now, err := s.Clock.Now()
	if err != nil {
		return err
	}
	var refusal *reason.Reason
	err = s.Store.Fence(ctx, func(record *campaign.Record) error {
		refusal = check(record, now)
		return nil
	})
	switch {
	case refusal != nil:
		return refusal
	case s.point == plan.Boot && !s.ledgered:
		return nil // A system must be able to start without its state.
	}
	return err
}

// checkSuperseded says why the call's campaign no longer wants its effects, or is
// nil. The boot stage belongs to the system that runs, wanted or not.
func (s *session) checkSuperseded(record *campaign.Record, now clock.Instant) *reason.Reason {
	if s.point == plan.Confirmed {
		// However its gate has closed, the stage must end here and not count as run.
		if why := record.CheckConfirmedStage(now); why != nil {
			return reason.EffectSuperseded.Because("%s", why.Text).Then("%s", why.Next)
		}
		return nil
	}
	if s.owner.Attempt == "" || s.point == plan.Boot {
		return nil
	}
	if why := record.CheckSuperseded(s.owner.Attempt, string(s.point)); why != nil {
		return why
	}
	if attempt := record.Attempt(s.owner.Attempt); attempt.State != protocol.Dispatched {
		return reason.InstallerGone.Because("attempt %s is already %s, so its hook sends nothing more", s.owner.Attempt, attempt.State)
	}
	return nil
}

// checkStopped says why nothing more may be started, or is nil.
func (s *session) checkStopped(ctx context.Context, name string) *reason.Reason {
	switch {
	case ctx.Err() != nil:
		return reason.HookStopped.Because("effect %s was not sent: Pawl was told to stop", name)
	case s.InstallerPresent != nil && !s.InstallerPresent():
		return reason.InstallerGone.Because("effect %s was not sent: the RAUC that started this hook has ended", name)
	}
	return nil
}

// checkUnledgered is the fence of an effect that has no record to commit.
func (s *session) checkUnledgered(ctx context.Context, name string) *reason.Reason {
	dispatched := s.owner.Attempt != "" && !s.point.IsStage()
	if dispatched || s.point == plan.Confirmed {
		if err := s.fence(context.WithoutCancel(ctx), s.checkSuperseded); err != nil {
			return reason.Of(err)
		}
	}
	return s.checkStopped(ctx, name)
}

// commitInFlight revalidates, and commits the record as in flight. Both happen under
// the campaign lock, so a supersession is acknowledged either before the check
// or after the commit. If it returns a refusal, nothing was saved.
func (s *session) commitInFlight(ctx context.Context, record effect.Record, b boundEffect) (sending effect.Record, refusal *reason.Reason, err error) {
	err = s.Store.Fence(context.WithoutCancel(ctx), func(campaigns *campaign.Record) error {
		at, err := s.moment()
		if err != nil {
			return err
		}
		if refusal = cmp.Or(s.checkSuperseded(campaigns, at.Now), s.checkStopped(ctx, b.Name)); refusal != nil {
			return nil //nolint:nilerr // The refusal is returned apart from the errors of the store.
		}
		sending = record.Sending(b.request, at)
		if record.Retrying && b.Class == effect.Assign {
			return nil
		}
		if b.dispatch.Command != nil && b.Class.AtMostOnce() {
			sending = sending.Tagged()
		}
		return s.save(ctx, at, sending)
	})
	return sending, refusal, err
}
