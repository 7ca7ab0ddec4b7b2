package campaign_test

import (
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

var later = reason.EffectLater.Because("the co-processor is busy")

func TestAWaitingHookIsNeitherStalledNorCharged(t *testing.T) {
	for resumed, attemptsLeft := range map[bool]int{false: 1, true: 0} {
		s := newStory(t)
		s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
		s.dispatch()
		idle, id := s.facts.Slots, s.Active().ID
		s.facts.Slots = nil
		s.NoteHookWait(id, later, s.facts.Now)
		s.pass(48 * time.Hour)
		s.expectHold(reason.EffectLater)
		if resumed {
			s.NoteHookWait(id, nil, s.facts.Now)
			s.expectNothing()
		}
		s.facts.Slots = idle
		if s.next(); s.AttemptsLeft() != attemptsLeft {
			t.Errorf("resumed %t: the install broke off, and %d attempts are left", resumed, s.AttemptsLeft())
		}
	}
}

func TestAWaitingHookHeedsOnlyAHoldThatCameDuringItsInstall(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.pause()
	s.Dispatch("of the first release", s.facts)
	if s.HoldsWaitingHook(s.Active().ID) {
		t.Error("it waits for a hold that its agent will never lift")
	}
	if s.pause(); !s.HoldsWaitingHook(s.Active().ID) {
		t.Error("it goes on during a pause")
	}
}

func TestABootStageMayWaitButNotForEver(t *testing.T) {
	failure := reason.AwaitingHealth.Because("the product does not work")
	for name, c := range map[string]struct {
		after func(*story)
		// lasts is how much longer the slot has.
		lasts time.Duration
	}{
		"it goes on waiting": {func(*story) {}, 23 * time.Hour},
		"its check fails":    {func(s *story) { s.facts.Health.Failure = failure }, time.Minute},
		"a repair comes":     {func(s *story) { s.accept(intent(1, statement.Policy{}), campaign.Delivery{}) }, 0},
	} {
		s := newStory(t)
		s.settings.ReadyInterval, s.settings.HealthInterval = time.Second, time.Second
		s.facts.Now.Boot, s.facts.Slots.Primary = "second", "B"
		a, b := &s.facts.Slots.Slots[0], &s.facts.Slots.Slots[1]
		a.State, b.State = b.State, a.State
		s.facts.Health = campaign.CommandResult{At: s.facts.Now, FailingSince: s.facts.Now, Failure: later}
		s.expectHold(reason.EffectLater)
		s.pass(time.Hour)
		c.after(s)
		began, runs := s.facts.Now, 0
		for step := s.next(); step.Do != campaign.FailHealthCheck; step = s.next() {
			if s.pass(step.Wait); step.Do == campaign.CheckHealth {
				s.facts.Health.At, runs = s.facts.Now, runs+1
			}
		}
		if lasted := s.facts.Now.AtLeastSince(began); lasted != c.lasts || runs > 300 {
			t.Errorf("%s: the slot is left after %v and %d runs", name, lasted, runs)
		}
	}
}
