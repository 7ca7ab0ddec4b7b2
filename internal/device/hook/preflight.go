package hook

import (
	"context"
	"slices"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// installCheck refuses what the ledger already shows must fail, while the
// fallback slot is still whole, and then runs the hook's own effects. An
// install that passes owes the effects of its slot hooks from then on, so one
// whose slot RAUC skips stays in sight.
func (s *session) installCheck(ctx context.Context, own []boundEffect, manifest *bundle.Manifest) error {
	later, err := s.slotEffects(manifest)
	if err != nil {
		return err
	}
	if s.ledgered {
		if err := s.preflight(ctx, later); err != nil {
			return err
		}
	}
	if err := s.runAll(ctx, own); err != nil {
		return err
	}
	s.expect(later)
	if s.hasLedger {
		s.expectHookCalls(manifest)
	}
	return nil
}

// slotEffects returns the slot hooks' ledgered effects whose keys can be known
// before RAUC has named a slot.
func (s *session) slotEffects(manifest *bundle.Manifest) ([]boundEffect, error) {
	var later []boundEffect
	for _, e := range s.plan.Effects {
		if !e.On.IsSlotHook() || !s.installs(e.SlotClass, manifest) {
			continue
		}
		if err := s.plan.CheckAmbiguity(e, manifest); err != nil {
			return nil, reason.BadPlan.Because("%v", err)
		}
		if !e.Class.Ledgered() || e.OncePer == effect.PerSlot {
			continue
		}
		request, err := s.request(e)
		if err != nil {
			return nil, err
		}
		later = append(later, boundEffect{Effect: e, request: s.withTarget(e, request)})
	}
	return later, nil
}

// installs is false of a class for which the bundle has no image on this variant.
func (s *session) installs(class slot.Class, manifest *bundle.Manifest) bool {
	return class == "" || manifest == nil ||
		slices.ContainsFunc(manifest.Summary.For(s.Env.Get(bundle.SystemVariant)).Images, func(image slot.Image) bool { return image.Class == class })
}

// withTarget names the request's target, unless that takes a slot's variables.
func (s *session) withTarget(e plan.Effect, request effect.Request) effect.Request {
	x := s.newBinder(e, request)
	if x.bindService(); x.err != nil && e.HTTP != nil {
		return request
	}
	return x.request
}

func (s *session) preflight(ctx context.Context, later []boundEffect) error {
	ledger, at, err := s.readLedger(ctx)
	if err != nil {
		return err
	}
	var first error
	for _, b := range later {
		why, err := s.predictFailure(ctx, ledger, b, at)
		if err != nil {
			return err
		}
		if why != nil {
			s.log(why, b.Name, b.request.Key())
		}
		if why != nil && first == nil {
			first = why
		}
	}
	s.loggedFailure = first
	return first
}

// predictFailure returns why an effect must fail, and saves its record so that an
// operator can resolve it. ledger is a copy, which fills as the install would fill it.
func (s *session) predictFailure(ctx context.Context, ledger *effect.Ledger, b boundEffect, at effect.Moment) (*reason.Reason, error) {
	if b.Compensates != "" {
		if due, err := ledger.Compensable(b.request); !due {
			// An original in doubt may yet be resolved by its own entry in this plan.
			return nil, ignore(err, reason.EffectUnresolved)
		}
	}
	record, err := ledger.Open(b.request, at)
	if err == nil {
		err = ledger.Put(record)
	}
	if _, mustFail := effect.PredictFailure(record, b.request, at); err != nil || b.Optional() || !mustFail {
		return nil, err
	}

	lock, err := s.Store.LockKey(ctx, b.request.Key(), 0)
	if err != nil {
		// A hook that outlived its RAUC may be about to save the receipt.
		return nil, ignore(err, reason.EffectRunning)
	}
	defer lock.Release()
	current, at, err := s.readLedger(ctx)
	if err != nil {
		return nil, err
	}
	if record, err = current.Open(b.request, at); err != nil {
		return nil, err
	}
	if step, mustFail := effect.PredictFailure(record, b.request, at); mustFail {
		return s.withResolutionHint(step), s.save(ctx, at, step.Record)
	}
	return nil, nil
}

func ignore(err error, code reason.Code) error {
	if reason.Is(err, code) {
		return nil
	}
	return err
}
