package campaign_test

import (
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/statement"
)

// The desired intent allows three attempts. One has failed, and the second is being written.
func TestAHandoverKeepsTheAttemptsThatAreSpent(t *testing.T) {
	fail := func(s *story) { s.next() }
	handOver := func(s *story) { s.ApplyHandover(statement.Domain{Authority: "acme", Epoch: s.Domain.Epoch + "+"}) }
	for name, c := range map[string]struct {
		steps []func(*story)
		left  int
	}{
		"it fails first":                {[]func(*story){fail, handOver}, 1},
		"it fails afterwards":           {[]func(*story){handOver, fail}, 1},
		"two handovers":                 {[]func(*story){fail, handOver, handOver}, 1},
		"the new intent supersedes it":  {[]func(*story){handOver}, 2},
		"the handover stops its effect": {[]func(*story){handOver, func(s *story) { s.facts.EffectsOwed = true }, fail}, 2},
		"a tombstone comes between":     {[]func(*story){fail, handOver, func(s *story) { s.tombstone(1) }}, 3},
	} {
		s := newStory(t)
		s.accept(intent(42, statement.Policy{Attempts: 3}), campaign.Delivery{})
		s.facts.Completion = &campaign.Completion{Error: "no"}
		s.dispatch()
		s.next()
		s.pass(time.Minute)
		s.dispatch()
		for _, step := range c.steps {
			step(s)
		}
		again := intent(2, statement.Policy{Attempts: 3})
		again.Domain = s.Domain
		if s.accept(again, campaign.Delivery{}); s.AttemptsLeft() != c.left {
			t.Errorf("%s: %d attempts are left, want %d", name, s.AttemptsLeft(), c.left)
		}
	}
}

func TestAnIntentThatSupersedesItsOwnBundleGetsAnAttempt(t *testing.T) {
	s := newStory(t)
	s.accept(intent(42, statement.Policy{Attempts: 2}), campaign.Delivery{})
	s.facts.Completion = &campaign.Completion{Error: "no"}
	s.dispatch()
	s.next()
	s.pass(time.Minute)
	s.dispatch()
	s.ApplyHandover(statement.Domain{Authority: "acme", Epoch: "second"})
	stricter := intent(1, statement.Policy{Attempts: 1})
	stricter.Domain = s.Domain
	if s.accept(stricter, campaign.Delivery{}); s.AttemptsLeft() != 1 {
		t.Errorf("%d attempts are left, want 1", s.AttemptsLeft())
	}
}
