package campaign_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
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
	s.facts.Link.HasFleet, s.settings.HasReadyCommand = true, true
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.expectTask(campaign.CheckReady)
	ran := campaign.CommandResult{Intent: s.Desired.IntentID, At: s.facts.Now}
	s.facts.Ready = ran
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

// finishWrite is RAUC ending the install, with slot B activated.
func (s *story) finishWrite() {
	s.facts.Slots.Slots = slices.Clone(s.facts.Slots.Slots)
	s.slot("B").Image, s.slot("B").Installs = newImage, 2
	s.activateByHand("B")
}

func aboutToReboot(t *testing.T) *story {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.finishWrite()
	s.expectTask(campaign.Reboot)
	return s
}

// deactivate does the marks that take slot B out of the boot order.
func (s *story) deactivate() {
	s.t.Helper()
	s.expectTask(campaign.Discard)
	s.facts.Slots.Slots = slices.Clone(s.facts.Slots.Slots)
	s.activateByHand("A")
	s.slot("B").Good = false
	s.Discarded(s.facts.Now)
}

func TestAWrittenSlotWaitsOutsideTheBootOrder(t *testing.T) {
	for name, begin := range map[string]func() *story{
		"held when written": func() *story { s := aboutToReboot(t); s.pause(); return s },
		"held during the write": func() *story {
			s := newStory(t)
			s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
			s.dispatch()
			s.pause()
			s.finishWrite()
			return s
		},
		"a power cut clears the flag first": func() *story {
			s := aboutToReboot(t)
			s.pause()
			s.facts.Slots.Primary = "A"
			s.restart("A")
			return s
		},
		"activated by hand meanwhile": func() *story {
			s := aboutToReboot(t)
			s.pause()
			s.deactivate()
			s.activateByHand("B")
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := begin()
			if s.deactivate(); s.AwaitsReboot() {
				t.Error("the reboot goes ahead")
			}
			s.restart("A")
			s.passCheck()
			s.expectHold(reason.CampaignPaused)
			s.resume()
			s.expectTask(campaign.Activate)
			s.activateByHand("B")
			s.Activated(s.facts.Now)
			s.expectTask(campaign.Reboot)
			s.restart("B")
			if s.passCheck(); len(s.Attempts) != 1 || s.Attempts[0].State != protocol.Confirmed {
				t.Errorf("the attempts are %+v", s.Attempts)
			}
		})
	}
}

func TestAResumeActivatesOutsideTheRebootWindow(t *testing.T) {
	s := aboutToReboot(t)
	s.settings.RebootWindows = schedule(t, "02:00-03:00")
	s.pause()
	s.deactivate()
	s.resume()
	s.expectTask(campaign.Activate)
}

func TestAHoldDoesNotHideARollBack(t *testing.T) {
	s := aboutToReboot(t)
	s.restart("A")
	s.pause()
	if s.next(); s.Attempts[0].State != protocol.RolledBack {
		t.Errorf("the attempt is %s", s.Attempts[0].State)
	}
}

func TestASlotThatBootsBeforeItIsDeactivatedIsChecked(t *testing.T) {
	s := aboutToReboot(t)
	s.pause()
	s.restart("B")
	s.passCheck()
	s.expectHold(reason.CampaignPaused)
}

func TestACancelDuringAHoldWithdrawsTheSlot(t *testing.T) {
	for _, deactivated := range []bool{false, true} {
		s := aboutToReboot(t)
		if s.pause(); deactivated {
			s.deactivate()
		}
		s.tombstone(2)
		s.pause()
		if s.deactivate(); s.Attempts[0].State != protocol.Withdrawn || !s.Attempts[0].Barred {
			t.Errorf("the attempt is %+v", s.Attempts[0])
		}
	}
}

func TestTheSlotOfAnUnknownAttemptIsHeldToo(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.facts.Slots.Primary, s.slot("B").Status = "B", ""
	s.pause()
	s.deactivate()
	s.expectHold(reason.EvidenceConflict)
}

func TestARescueSystemKeepsTheOnlySlotThatBoots(t *testing.T) {
	s := aboutToReboot(t)
	s.restart("")
	s.slot("A").Good = false
	s.pause()
	s.expectHold(reason.CampaignPaused)
}

func TestAResumeActivatesNoSlotThatMayBeTorn(t *testing.T) {
	for name, meanwhile := range map[string]func(*story){
		"RAUC loses its status": func(s *story) {
			s.pause()
			*s.slot("B") = slot.Slot{Name: "B", Class: "rootfs", Bootname: "B", State: slot.Inactive}
		},
		"it loses that of a slot which was empty, as if a handler had written it": func(s *story) {
			empty := slot.Slot{Name: "B", Class: "rootfs", Bootname: "B", State: slot.Inactive}
			a := s.Active()
			a.Manifest.ImagesOnly, a.Before.Slots[1] = false, empty
			s.pause()
			*s.slot("B") = empty
		},
		"another install has broken off": func(s *story) {
			idle := s.facts.Slots
			s.facts.Slots = nil
			s.next()
			s.facts.Slots = idle
			s.slot("B").Good, s.facts.Slots.Primary = false, "A"
			s.next()
			s.pause()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := aboutToReboot(t)
			s.facts.Slots.Slots = slices.Clone(s.facts.Slots.Slots)
			meanwhile(s)
			s.deactivate()
			s.resume()
			s.expectHold(reason.EvidenceConflict)
		})
	}
}
