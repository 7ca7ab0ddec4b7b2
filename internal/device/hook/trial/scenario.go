package trial

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"time"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook"
	"pawl/internal/device/hook/plan"
	"pawl/internal/rauc/bundle"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// scenario is one effect alone on a device, while one case is played.
type scenario struct {
	ctx    context.Context
	device *Device
	plan   plan.Plan
	effect plan.Effect
	env    bundle.Env

	attempt statement.AttemptID
	slot    slot.Name
	// expectsRepeat is set once the case has asked for a second act.
	expectsRepeat bool
	waited        bool
	// failure is how the last call ended.
	failure error
}

func newScenario(ctx context.Context, p *plan.Plan, e plan.Effect) (*scenario, error) {
	device, err := NewDevice(ctx)
	if err != nil {
		return nil, err
	}
	device.AddTarget(e)
	s := &scenario{ctx: ctx, device: device, plan: *p, attempt: "first", slot: "rootfs.1"}
	for _, use := range e.Variables() {
		s.env = s.env.With(use.Name, "0")
	}
	// The replay table is the same at every point, and a stage needs no manifest.
	e.On, e.SlotClass = plan.Boot, ""
	// The effect is taken to be due, and its failure is to show. Its files cannot
	// change during a trial, and may be large.
	e.Compensates, e.OnFailure, e.Files = "", "", nil
	s.effect = e
	s.plan.Transition, s.plan.Resolutions = cmp.Or(p.Transition, "trial"), nil
	return s, nil
}

func (s *scenario) install() {
	s.plan.Effects = []plan.Effect{s.effect}
	hooks := hook.Runner{Store: s.device.Store(), Clock: s.device, Targets: s.device, Env: s.env}
	_, s.failure = hooks.RunStage(s.ctx, &s.plan, hook.Stage{Point: plan.Boot, Attempt: s.attempt, Slot: s.slot, Image: digest.Of([]byte("image"))})
}

func (s *scenario) installWith(fault Fault) {
	s.device.Faults = []Fault{fault}
	s.install()
}

// retry is a new attempt after a reboot, and another after the settle time if
// that one is too early.
func (s *scenario) retry() {
	s.device.Reboot()
	s.attempt = statement.AttemptID(rand.Text())
	if s.install(); reason.Is(s.failure, reason.EffectUnresolved) {
		s.wait(s.effect.Settle.Duration)
		s.waited = true
		s.install()
	}
}

func (s *scenario) wait(span time.Duration) { _ = s.device.Sleep(s.ctx, span) } // The next call notices an ended context.

func (s *scenario) changeInput() {
	inputs := map[string]any{rand.Text(): true}
	maps.Copy(inputs, s.effect.Inputs)
	s.effect.Inputs, s.expectsRepeat = inputs, s.effect.Class == effect.Assign
}

// outcome goes by what the fake target counted, and only then by what the hook said.
func (s *scenario) outcome() (Outcome, error) {
	acts, allowed := s.device.Acts(s.effect.Name), 1
	if s.expectsRepeat || !s.effect.Class.Ledgered() {
		allowed = 2
	}
	switch {
	case acts > allowed, acts == 0 && s.failure == nil:
		return Broken, nil
	case reason.Is(s.failure, reason.EffectUnresolved):
		return Operator, nil
	case reason.Is(s.failure, reason.EffectConflict):
		return Conflict, nil
	case s.failure != nil:
		return "", s.failure
	case acts > 1:
		return Again, nil
	case s.waited:
		return Later, nil
	}
	return Once, nil
}
