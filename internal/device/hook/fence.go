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
	if !s.ledgered {
		return nil
	}
	return s.Store.Fence(ctx, func(record *campaign.Record) error {
		if s.point != plan.Confirmed {
			s.owner = record.StageOwner(s.owner.Attempt)
			return nil
		}
		var refusal *reason.Reason
		if s.owner, refusal = record.AdmitConfirmedStage(s.owner.Attempt); refusal != nil {
			return refusal
		}
		return nil
	})
}

// checkSuperseded says why the call's campaign no longer wants its effects, or is
// nil. The boot stage belongs to the system that runs, wanted or not.
func (s *session) checkSuperseded(record *campaign.Record) *reason.Reason {
	if s.owner.Attempt == "" || s.point == plan.Boot {
		return nil
	}
	if why := record.CheckSuperseded(s.owner.Attempt, string(s.point)); why != nil {
		return why
	}
	if attempt := record.Attempt(s.owner.Attempt); !s.point.IsStage() && attempt.State != protocol.Dispatched {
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
func (s *session) checkUnledgered(ctx context.Context, name string) (refusal *reason.Reason) {
	if s.owner.Attempt != "" && s.point != plan.Boot && s.Store != nil {
		err := s.Store.Fence(context.WithoutCancel(ctx), func(campaigns *campaign.Record) error {
			refusal = s.checkSuperseded(campaigns)
			return nil
		})
		if err != nil {
			return reason.Of(err)
		}
	}
	return cmp.Or(refusal, s.checkStopped(ctx, name))
}

// commitInFlight revalidates, and commits the record as in flight. Both happen under
// the campaign lock, so a supersession is acknowledged either before the check
// or after the commit. If it returns a refusal, nothing was saved.
func (s *session) commitInFlight(ctx context.Context, record effect.Record, b boundEffect) (sending effect.Record, refusal *reason.Reason, err error) {
	err = s.Store.Fence(context.WithoutCancel(ctx), func(campaigns *campaign.Record) error {
		if refusal = s.checkSuperseded(campaigns); refusal == nil {
			refusal = s.checkStopped(ctx, b.Name)
		}
		at, err := s.moment()
		if refusal != nil || err != nil {
			return err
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
