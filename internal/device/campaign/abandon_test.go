package campaign_test

import (
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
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
	want(3)
	if abandoned, _ := s.HasAbandoned("failure", "failure", ""); abandoned {
		t.Error("a newer intent for the same bundle has abandoned its install")
	}

	s.accept(intent(4, statement.Policy{}), campaign.Delivery{})
	for _, c := range []struct {
		first, last statement.AttemptID
		want, known bool
	}{
		{"failure", "failure", true, true},
		{running, "failure", false, true},
		{"", "failure", false, false},
		{"failure", "", false, false},
		{"forgotten", "failure", false, false},
	} {
		if got, known := s.HasAbandoned(c.first, c.last, ""); got != c.want || known != c.known {
			t.Errorf("from %q to %q: abandoned is %v, and known %v", c.first, c.last, got, known)
		}
	}
}

func TestWhatKeepsAFailedInstallFromBeingAbandoned(t *testing.T) {
	failed := campaign.Attempt{ID: "failure", Bundle: "old", State: protocol.Failed, Target: "rootfs.1"}
	confirmed := campaign.Attempt{ID: "success", Bundle: "old", State: protocol.Confirmed}
	for name, c := range map[string]struct {
		attempts []campaign.Attempt
		booted   slot.Name
		want     bool
	}{
		"its bundle was confirmed before it asked": {[]campaign.Attempt{confirmed, failed}, "rootfs.0", true},
		"its bundle has been confirmed since":      {[]campaign.Attempt{failed, confirmed}, "rootfs.0", false},
		"its slot runs after all":                  {[]campaign.Attempt{failed}, "rootfs.1", false},
	} {
		r := campaign.Record{Attempts: c.attempts}
		r.Observed.Boot.Slot = c.booted
		if got, _ := r.HasAbandoned("failure", "failure", ""); got != c.want {
			t.Errorf("%s: abandoned is %v", name, got)
		}
	}
}
