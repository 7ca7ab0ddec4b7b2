package campaign_test

import (
	"strings"
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

var paused = reason.CampaignPaused.Because("campaign two is paused")

func (s *story) pause()  { s.SaveFleetHold(paused, s.facts.Now) }
func (s *story) resume() { s.LiftFleetHold("the fleet") }

func (s *story) expectNothing() {
	s.t.Helper()
	if step := s.next(); step.Do != "" || step.Hold != nil {
		s.t.Fatalf("the step is %q with hold %v, want neither", step.Do, step.Hold)
	}
}

func TestAHoldStopsTheDownloadAndTheDispatch(t *testing.T) {
	s := newStory(t)
	s.pause()
	s.expectNothing()
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.pause()
	s.restart("A")
	s.passCheck()
	if s.expectHold(reason.CampaignPaused); s.WantsBundle(s.facts.Now, s.settings) {
		t.Error("the bundle is fetched")
	}
	s.resume()
	s.dispatch()
}

func TestAHeldIntentIsNotSatisfied(t *testing.T) {
	s := soaking(t)
	s.FinishConfirmedStage()
	s.accept(intent(2, statement.Policy{}), campaign.Delivery{})
	s.pause()
	s.expectHold(reason.CampaignPaused)
	s.resume()
	s.expectTask(campaign.Satisfy)
}

func TestWhatLiftsAHold(t *testing.T) {
	for name, c := range map[string]struct {
		happens func(*story)
		lifts   bool
	}{
		"a higher intent": {func(s *story) { s.accept(intent(6, statement.Policy{}), campaign.Delivery{}) }, true},
		"a tombstone":     {func(s *story) { s.tombstone(6) }, true},
		"a higher intent, under an older Pawl": {func(s *story) {
			unknownToIt := s.FleetHold
			s.tombstone(6)
			s.FleetHold = unknownToIt
			s.next()
		}, true},
		"a duplicate": {func(s *story) { s.accept(intent(5, statement.Policy{}), campaign.Delivery{}) }, false},
		"a replay":    {func(s *story) { s.tombstone(4) }, false},
		"a conflict":  {func(s *story) { s.tombstone(5) }, false},
		"a handover":  {func(s *story) { s.ApplyHandover(statement.Domain{Authority: "acme", Epoch: "e2"}); s.next() }, false},
		"a recovery":  {func(s *story) { s.StartReconciling("nonce", "it is lost"); _, _ = s.Recover(9); s.next() }, false},
	} {
		s := newStory(t)
		s.accept(intent(5, statement.Policy{}), campaign.Delivery{})
		s.pause()
		if c.happens(s); s.Held() == c.lifts {
			t.Errorf("after %s, held is %t", name, s.Held())
		}
	}
}

func TestARepeatedHoldIsNoNews(t *testing.T) {
	s := newStory(t)
	s.pause()
	if entries := s.SaveFleetHold(paused, s.facts.Now); entries != nil {
		t.Errorf("it logs %v", entries)
	}
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.pause()
	s.SaveFleetHold(&reason.Reason{Code: "from-a-newer-fleet", Text: strings.Repeat("x", 1<<16)}, s.facts.Now)
	if text := s.expectHold("from-a-newer-fleet").Hold.Text; len(text) > reason.MaxTextBytes {
		t.Errorf("it keeps %d bytes", len(text))
	}
}

func TestAHoldThatTheLinkCouldNotSaveCounts(t *testing.T) {
	s := linkStory{newStory(t)}
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.facts.Link.PendingHold = paused
	s.observe()
	s.expectHold(reason.CampaignPaused)
}

func TestADeviceWithNoFleetSaysHowToGetOutOfAHold(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.pause()
	if next := s.expectHold(reason.CampaignPaused).Hold.Next; !strings.Contains(next, "pawl hold lift") {
		t.Errorf("it advises: %s", next)
	}
}

func TestTheFleetIsAskedLastBeforeADispatch(t *testing.T) {
	s := newStory(t)
	s.facts.Link.HasFleet, s.settings.Gates[campaign.InstallGate].HasCommand = true, true
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.expectTask(campaign.AskProduct)
	ran := campaign.CommandResult{Intent: s.Desired.IntentID, At: s.facts.Now}
	s.facts.Answers[campaign.InstallGate].CommandResult = ran
	s.expectTask(campaign.CheckInBeforeDispatch)
	s.facts.CheckedIn, s.facts.Link.Failure = ran, reason.Unreachable.Because("the modem is silent")
	s.dispatch()
}

func TestAHeldStageIsOwed(t *testing.T) {
	s := soaking(t)
	s.facts.Stage.Soak = time.Hour
	s.pause()
	s.expectNothing()
	s.pass(time.Hour)
	s.expectHold(reason.CampaignPaused)
	if s.NoteOwedStage(s.facts); s.OwedStage().Code != reason.StageHeld || s.CheckConfirmedStage(s.facts.Now) == nil {
		t.Errorf("the stage is owed as %v", s.OwedStage())
	}
	s.resume()
	s.expectTask(campaign.RunConfirmedStage)
}

func TestOnlyARequestMadeDuringAHoldRunsTheStage(t *testing.T) {
	for _, goOn := range []func(*story){(*story).resume, func(s *story) { s.RequestStage("ops", "it is urgent", s.facts.Now) }} {
		s := soaking(t)
		s.tombstone(2)
		s.RequestStage("ops", "it is wanted", s.facts.Now)
		s.pause()
		s.expectHold(reason.CampaignPaused)
		goOn(s)
		s.expectTask(campaign.RunConfirmedStage)
	}
}

func TestAHoldDelaysNoVerdictAndNoFallBack(t *testing.T) {
	s := newStory(t)
	s.bootNewSlot()
	s.pause()
	s.missDeadline()
	s.expectTask(campaign.FallBack)
	s.FellBack(s.facts.Now)
	s.expectTask(campaign.Reboot)
}
