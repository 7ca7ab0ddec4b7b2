package campaign_test

import (
	"errors"
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/device/window"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

func TestATimedIntentWaitsForATrustedClock(t *testing.T) {
	for _, wall := range []time.Time{time.Unix(0, 0), noon, noon.AddDate(50, 0, 0)} {
		s := newStory(t)
		s.facts.Now.Wall, s.facts.Now.Trusted = wall, false
		s.accept(intent(1, statement.Policy{NotBefore: noon.Add(-time.Hour), NotAfter: noon.Add(time.Hour)}), campaign.Delivery{})
		if s.expectHold(reason.ClockUntrusted).Wait == 0 || s.AttemptsLeft() != 1 {
			t.Errorf("at %v it would never look again, or has spent its attempt", wall)
		}
		s.facts.Now.Wall, s.facts.Now.Trusted = noon, true
		s.dispatch()
	}
}

func TestAnUntimedIntentNeedsNoClock(t *testing.T) {
	s := newStory(t)
	s.facts.Now.Wall, s.facts.Now.Trusted = time.Unix(0, 0), false
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
}

func TestAnIntentCanExpireWhileItWaitsForTheWindow(t *testing.T) {
	s := newStory(t)
	night, err := window.Parse("02:00-04:00")
	if err != nil {
		t.Fatal(err)
	}
	s.settings.InstallWindows = window.Schedule{Windows: []window.Window{night}, Zone: time.UTC}
	s.accept(intent(1, statement.Policy{NotAfter: noon.Add(time.Hour)}), campaign.Delivery{})
	s.expectHold(reason.AwaitingWindow)
	s.pass(15 * time.Hour)
	s.expectHold(reason.WindowExpired)
	s.accept(intent(2, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
}

func TestBackOffGrowsToItsCapAndHistoryIsBounded(t *testing.T) {
	const attempts = protocol.MaxAttemptsKept + 6
	s := newStory(t)
	s.accept(intent(1, statement.Policy{Attempts: attempts}), campaign.Delivery{})
	s.facts.Completion = &campaign.Completion{Error: "no"}
	for want := 5 * time.Second; s.AttemptsLeft() > 1; want = min(3*want, time.Hour) {
		s.dispatch()
		if got := s.expectHold(reason.AwaitingBackoff).Wait; got != want {
			t.Fatalf("after %d attempts it waits %v, want %v", len(s.Attempts), got, want)
		}
		s.pass(want)
	}
	s.dispatch()
	s.expectHold(reason.BudgetSpent)
	if len(s.Attempts) != protocol.MaxAttemptsKept || s.Desired.AttemptsUsed != attempts {
		t.Errorf("%d attempts are kept of %d", len(s.Attempts), s.Desired.AttemptsUsed)
	}
}

func TestARequestThatRAUCTurnsAwayCostsNoAttempt(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.NotStarted(errors.New("busy"), s.facts.Now)
	s.pass(s.expectHold(reason.AwaitingBackoff).Wait)
	s.dispatch()
}

func TestAFleetDeviceDispatchesOnlyWhatItHeardInThisBoot(t *testing.T) {
	s := newStory(t)
	s.settings.RequireHeardIntent = true
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{HeardIn: "an earlier boot"})
	s.expectHold(reason.NotHeard)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.expectHold(reason.NotHeard)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{HeardIn: s.facts.Now.Boot})
	s.dispatch()
}

func TestDelayedWorkOfAnotherIntentCountsForNothing(t *testing.T) {
	s := newStory(t)
	s.settings.Gates[campaign.InstallGate].HasCommand = true
	s.accept(intent(41, statement.Policy{}), campaign.Delivery{})
	stale := s.facts.Bundle
	s.facts.Answers[campaign.InstallGate].CommandResult = campaign.CommandResult{Intent: s.Desired.IntentID, At: s.facts.Now}
	s.accept(intent(42, statement.Policy{}), campaign.Delivery{})
	if step := s.next(); step.Do != campaign.AskProduct {
		t.Errorf("with the readiness of 41, the step is %q", step.Do)
	}
	s.settings.Gates[campaign.InstallGate].HasCommand, s.facts.Bundle = false, stale
	if step := s.next(); step.Do != "" {
		t.Errorf("with the download of 41, the step is %q", step.Do)
	}
}

func TestABundleOfArtifactsAloneIsHeld(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.facts.Bundle.Manifest = &slot.Manifest{Artifacts: 1}
	s.expectHold(reason.BundleUnsupported)
}

func TestAnIntentThatOnlyANewerPawlCanReadIsHeld(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.Desired.Terms = campaign.ReadTerms("a statement of the future")
	s.expectHold(reason.IntentTooNew)
}

func TestAStateThatOnlyANewerPawlKnowsHoldsDispatch(t *testing.T) {
	s := newStory(t)
	s.Attempts = []campaign.Attempt{{ID: "1", State: "staged"}}
	s.accept(intent(2, statement.Policy{}), campaign.Delivery{})
	s.expectHold(reason.AwaitingWriter)
}

func TestAStreamIsInspectedAgainBeforeADispatchThatHadToWait(t *testing.T) {
	for _, c := range []struct {
		streamed, idled bool
		want            campaign.Task
	}{
		{streamed: true, idled: true, want: campaign.Inspect},
		{streamed: true, want: campaign.Dispatch},
		{idled: true, want: campaign.Dispatch},
	} {
		s := newStory(t)
		s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
		s.facts.Bundle.Streamed, s.facts.Bundle.IdleSinceInspect = c.streamed, c.idled
		if step := s.next(); step.Do != c.want || step.Intent != s.Desired.IntentID {
			t.Errorf("streamed %v, idled %v: the step is %+v, want %q", c.streamed, c.idled, step, c.want)
		}
	}
}

func TestAStreamIsNotInspectedAgainWhileItStillWaits(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{Approval: true}), campaign.Delivery{})
	s.facts.Bundle.Streamed, s.facts.Bundle.IdleSinceInspect = true, true
	s.expectHold(reason.AwaitingApproval)
}
