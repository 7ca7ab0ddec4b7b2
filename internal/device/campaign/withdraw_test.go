package campaign_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/window"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

func TestTheSlotOfAnUnknownAttemptIsWithdrawn(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.facts.Slots.Primary, s.facts.Slots.Slots[1].Status = "B", ""
	s.expectHold(reason.EvidenceConflict)
	s.tombstone(2)
	s.expectTask(campaign.Discard)
	s.Discarded(s.facts.Now)
	s.expectHold(reason.EvidenceConflict)
}

func TestASlotThatWaitsWhenTheRecordIsLostIsWithdrawn(t *testing.T) {
	for _, lost := range []bool{true, false} {
		s := newStory(t)
		s.Record, s.facts.Slots.Primary = &campaign.Record{ID: "another", Domain: domain, PastLost: lost}, "B"
		s.expectTask(campaign.CheckHealth)
		s.Confirm(s.facts.Now)
		if s.Observe(s.facts, s.settings); (s.Discard == "B") != lost {
			t.Errorf("with lost=%t, the slot to discard is %q", lost, s.Discard)
		}
	}
}

// withdrawing has slot B written and then superseded, with RAUC yet to be told.
func withdrawing(t *testing.T, artifacts int) *story {
	t.Helper()
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.facts.Bundle.Manifest.Artifacts = artifacts
	s.dispatch()
	s.facts.Slots.Primary, s.facts.Slots.Slots[1].Image, s.facts.Slots.Slots[1].Installs = "B", newImage, 2
	s.tombstone(2)
	s.expectTask(campaign.Discard)
	return s
}

func (s *story) bootInto(index int, boot clock.BootID) {
	s.facts.Now.Boot, s.facts.Slots.Slots[index].State, s.facts.Slots.Slots[1-index].State = boot, slot.Booted, slot.Inactive
}

func TestAWithdrawalThatAPowerCutOvertookGoesOn(t *testing.T) {
	s := withdrawing(t, 0)
	s.bootInto(1, "second")
	if s.expectTask(campaign.FallBack); s.MayConfirm() == nil || s.CheckBootStage(s.facts.Now) == nil {
		t.Error("the slot may be confirmed, or run its boot stage")
	}
	s.bootInto(0, "third")
	s.expectTask(campaign.Discard)
	if s.Discarded(s.facts.Now); s.Attempts[0].State != protocol.Withdrawn {
		t.Errorf("the attempt is %s", s.Attempts[0].State)
	}
}

func TestADeviceThatCannotLeaveAWithdrawnSlotStaysUpAndTakesARepair(t *testing.T) {
	s := withdrawing(t, 0)
	s.Discarded(s.facts.Now)
	for i := range 3 {
		s.bootInto(1, clock.BootID(fmt.Sprint("boot-", i)))
		s.expectTask(campaign.FallBack)
	}
	s.bootInto(1, "once more")
	s.expectTask(campaign.CancelFallBack)
	s.CancelFallBack(s.facts.Now)
	s.expectHold(reason.WithdrawnSlotBooted)
	s.accept(intent(3, statement.Policy{}), campaign.Delivery{})
	s.expectTask(campaign.MakeBootable)
	s.MadeBootable()
	s.dispatch()
}

func TestAWithdrawalDoesNotClaimTheArtifacts(t *testing.T) {
	s := withdrawing(t, 1)
	if said := s.Discarded(s.facts.Now)[0].Text; !strings.Contains(said, "stay live") || !s.Attempts[0].LeftArtifacts() {
		t.Errorf("it says: %s", said)
	}
}

func schedule(t *testing.T, text string) window.Schedule {
	parsed, err := window.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return window.Schedule{Windows: []window.Window{parsed}, Zone: time.UTC}
}

func TestArtifactsWaitForBothWindows(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.facts.Bundle.Manifest.Artifacts = 1
	s.settings.InstallWindows, s.settings.RebootWindows = schedule(t, "11:00-14:00"), schedule(t, "14:00-15:00")
	if hold := s.expectHold(reason.AwaitingWindow).Hold; !strings.Contains(hold.Text, "never") {
		t.Errorf("with windows that do not overlap, the hold is: %s", hold.Text)
	}
	s.settings.RebootWindows = schedule(t, "13:00-15:00")
	s.expectHold(reason.AwaitingWindow)
	s.pass(time.Hour)
	s.dispatch()
}

func TestASlotThatRAUCCannotVouchForIsReadBeforeItBoots(t *testing.T) {
	s := awaitingActivation(t)
	s.facts.Slots.Service = "restarted"
	s.expectTask(campaign.Verify)
	s.facts.Verified = campaign.Verified{Attempt: s.Attempts[0].ID, Service: "restarted"}
	s.expectTask(campaign.Activate)
	s.facts.Slots.Service = "restarted again"
	s.expectTask(campaign.Verify)
	s.FailVerification(s.Attempts[0].ID, errors.New("it is torn"), s.facts.Now)
	s.expectHold(reason.EvidenceConflict)
}

func TestASlotThatRAUCSkippedAndIsTornLeavesTheBootOrder(t *testing.T) {
	s := newStory(t)
	s.facts.Slots.Slots[1].Image = newImage
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.facts.Slots.Primary, s.facts.Completion = "B", &campaign.Completion{Succeeded: true}
	s.expectTask(campaign.Verify)
	s.FailVerification(s.Attempts[0].ID, errors.New("it is torn"), s.facts.Now)
	s.expectTask(campaign.Discard)
}
