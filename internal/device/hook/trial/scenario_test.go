package trial

import (
	"testing"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/plan"
)

// The hook never gives a trial cause to say "broken", so this one is rigged.
func TestATargetThatActsTwiceIsNoticed(t *testing.T) {
	e := plan.Effect{Name: "e", Class: effect.Append, OncePer: effect.PerDevice, Run: []string{"x"}, Keyed: true}
	s, err := newScenario(t.Context(), &plan.Plan{}, e)
	if err != nil {
		t.Fatal(err)
	}
	s.device.targets["e"].contract.Keyed = false
	s.installWith(LoseReply)
	if outcome, err := s.outcome(); outcome != Broken {
		t.Errorf("after %d acts the outcome is %q, %v", s.device.Acts("e"), outcome, err)
	}
}
