package campaign_test

import (
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func TestAnInstallIsAbandonedOnceItsBundleIsNoLongerWanted(t *testing.T) {
	s := soaking(t)
	running := s.BootedAttempt().ID
	want := func(generation statement.Generation) {
		other := intent(generation, statement.Policy{Attempts: 2})
		other.Artifact.SHA256 = oldImage
		s.accept(other, campaign.Delivery{})
	}
	want(2)
	s.facts.Bundle.Manifest.Images[0].Digest, s.facts.Completion = oldImage, &campaign.Completion{Error: "no"}
	s.Dispatch("failure", s.facts)
	s.expectHold(reason.AwaitingBackoff)
	if want(3); s.HasAbandoned("failure", "failure") {
		t.Error("a newer intent for the same bundle has abandoned its install")
	}

	s.accept(intent(4, statement.Policy{}), campaign.Delivery{})
	for _, c := range []struct {
		first, last statement.AttemptID
		want        bool
	}{
		{"failure", "failure", true},
		{running, "failure", false},
		{"", "failure", false},
		{"failure", "", false},
		{"forgotten", "failure", false},
	} {
		if got := s.HasAbandoned(c.first, c.last); got != c.want {
			t.Errorf("from %q to %q: abandoned is %v", c.first, c.last, got)
		}
	}
}
