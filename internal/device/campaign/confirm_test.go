package campaign_test

import (
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// bootNewSlot installs into B and boots it. It returns A.
func (s *story) bootNewSlot() *slot.Slot {
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	a, b := &s.facts.Slots.Slots[0], &s.facts.Slots.Slots[1]
	s.facts.Slots.Primary, b.Image, b.Installs = "B", newImage, 2
	s.next()
	s.facts.Now.Boot, a.State, b.State = "second", slot.Inactive, slot.Booted
	return a
}

func (s *story) missDeadline() {
	s.t.Helper()
	s.expectTask(campaign.CheckHealth)
	s.pass(s.settings.HealthDeadline)
	s.facts.Health = campaign.CommandResult{At: s.facts.Now, Failure: reason.AwaitingHealth.Because("it does not work")}
	s.expectTask(campaign.FailHealthCheck)
	s.FailHealthCheck(s.facts, s.settings)
}

func (s *story) expectTask(want campaign.Task) {
	s.t.Helper()
	if step := s.next(); step.Do != want {
		s.t.Fatalf("the step is %q with hold %v, want %q", step.Do, step.Hold, want)
	}
}

func TestNoFallbackToASlotThatWasOverwrittenMeanwhile(t *testing.T) {
	for _, marked := range []bool{false, true} {
		s := newStory(t)
		old := s.bootNewSlot()
		s.missDeadline()
		s.expectTask(campaign.FallBack)
		if marked {
			s.Observed.Boot.FallBackTo = ""
			s.expectTask(campaign.Reboot)
		}
		old.Status, old.Good = slot.Failed, false
		s.expectTask(campaign.CancelFallBack)
		s.CancelFallBack(s.facts.Now)
		s.expectTask(campaign.MakeBootable)
		s.MadeBootable()
		if s.expectTask(""); s.Attempts[0].State != protocol.Unhealthy {
			t.Errorf("the attempt is %s", s.Attempts[0].State)
		}
	}
}

func TestASlotThatHasPassedBeforeIsCheckedBeyondItsDeadline(t *testing.T) {
	s := newStory(t)
	s.facts.Now.Boot = "second"
	s.missDeadline()
	s.pass(s.settings.HealthDeadline - time.Second)
	s.expectTask("")
	s.pass(time.Second)
	s.expectTask(campaign.CheckHealth)
}

func TestARunningSlotWhoseLastWriteFailedCanBeConfirmed(t *testing.T) {
	s := newStory(t)
	a := &s.facts.Slots.Slots[0]
	s.facts.Now.Boot, a.Status, a.Version, a.Installs = "second", slot.Failed, "never written", 1
	s.expectTask(campaign.CheckHealth)
	s.Confirm(s.facts.Now)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	if s.dispatch(); s.Observed.Version != "" {
		t.Errorf("the device claims to run version %q", s.Observed.Version)
	}
}
