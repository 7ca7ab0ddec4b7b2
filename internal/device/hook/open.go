package hook

import (
	"context"

	"pawl/internal/device/effect"
	"pawl/internal/platform/clock"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// open finds the device's id and, if the call needs it, the ledger.
func (s *session) open(ctx context.Context, class slot.Class, manifest *bundle.Manifest) error {
	if manifest != nil {
		s.version = manifest.Summary.Version
	}
	if s.ledgered = s.plan.NeedsLedger(s.point, class); !s.ledgered {
		// Such a call must also work on a device whose state is lost.
		if s.Store != nil && s.Store.Exists() {
			if device, err := s.Store.Device(ctx); err == nil {
				s.Device = device
			}
			_ = s.checkInstalls(ctx, class, manifest) // The next call that needs the ledger checks again.
		}
		return nil
	}
	if s.plan.CreateLedger && !s.Store.Provisioned() {
		if err := s.createMissingState(ctx); err != nil {
			return err
		}
	}
	if err := s.loadIdentity(ctx); err != nil {
		return err
	}
	if err := s.checkInstalls(ctx, class, manifest); err != nil {
		return err
	}
	return s.applyResolutions(ctx)
}

func (s *session) loadIdentity(ctx context.Context) (err error) {
	if s.Device, err = s.Store.Device(ctx); err != nil {
		return err
	}
	ledger, _, err := s.readLedger(ctx)
	if err != nil {
		return err
	}
	if owner := ledger.Header().Device; owner != string(s.Device) {
		return reason.WrongDevice.Because("the ledger in %s is for device %q, and this is %q", s.Store.Dir(), owner, s.Device)
	}
	return nil
}

// createMissingState makes whichever of the identity and the ledger is missing. One that
// is damaged is not missing, and is left for an operator.
func (s *session) createMissingState(ctx context.Context) error {
	device, err := s.Store.Device(ctx)
	if reason.Is(err, reason.StateMissing) {
		if device = s.Device; device == "" {
			return reason.StateMissing.Because("create_ledger needs the device's id").Then("give device_id_file in the plan")
		}
		err = s.Store.CreateIdentity(ctx, device)
	}
	if err != nil && !reason.Is(err, reason.StateExists) {
		return err
	}
	if _, err := s.Store.Ledger(ctx); !reason.Is(err, reason.StateMissing) {
		return err
	}
	now, err := s.Clock.Now()
	if err != nil {
		return err
	}
	// An earlier try of this very bundle may have left no trace in the slots.
	var evidence effect.Evidence
	evidence.AddSlots(s.Slots)
	evidence.AddVersion(s.version)
	if err = s.Store.CreateLedger(ctx, device, &effect.UnknownPast{Before: now, Evidence: &evidence}); reason.Is(err, reason.StateExists) {
		return nil // Another hook was quicker.
	} else if err != nil {
		return err
	}
	s.entries = append(s.entries, reason.LedgerCreated.Because("a plan with create_ledger made the ledger in %s", s.Store.Dir()).Entry(reason.Noted))
	return nil
}

// applyResolutions takes the plan's verdicts that are news to this ledger. One
// bundle serves a whole fleet, so the others are neither errors nor logged.
func (s *session) applyResolutions(ctx context.Context) error {
	for _, carried := range s.plan.Resolutions {
		if carried.Ledger != s.lastLedger.Header().ID {
			continue
		}
		resolution := effect.Resolution{
			Ledger: carried.Ledger, Key: carried.Key, Dispatch: carried.Dispatch, Verdict: carried.Verdict, By: carried.By, Reason: carried.Reason,
		}
		scratch := s.lastLedger
		if tried, err := scratch.Resolve(resolution, clock.Instant{}); err == nil && tried.Decision == reason.Duplicate {
			continue
		}
		if _, err := s.Store.ResolveEffect(ctx, resolution); err != nil {
			return err
		}
		if _, _, err := s.readLedger(ctx); err != nil {
			return err
		}
	}
	return nil
}

// withResolutionHint adds to a step's reason what a plan needs to carry a verdict on it. Of
// an install that no agent dispatched, that line may be all that anyone sees.
func (s *session) withResolutionHint(step effect.Step) *reason.Reason {
	if step.Why == nil || step.Why.Code != reason.EffectUnresolved || !step.Record.Class.AtMostOnce() || s.owner.Attempt != "" {
		return step.Why
	}
	return step.Why.Then("%s; or put a [[resolution]] in the plan, with ledger = %q and dispatch = %d", step.Why.Next, s.lastLedger.Header().ID, step.Record.Dispatch)
}
