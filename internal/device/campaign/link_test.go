package campaign_test

import (
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

const linkDeadline = 30 * time.Minute

// linkStory is a story on a device with a fleet.
type linkStory struct{ *story }

// newLinkStory begins with slot B written, while the fleet answers.
func newLinkStory(t *testing.T) linkStory {
	s := linkStory{newStory(t)}
	s.settings.LinkDeadline = linkDeadline
	s.checkIn(true)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.install()
	return s
}

func (s linkStory) install() {
	s.t.Helper()
	s.dispatch()
	b := &s.facts.Slots.Slots[1]
	s.facts.Slots.Primary, b.Image, b.Installs, b.Good = "B", newImage, b.Installs+1, true
	s.observe()
}

func (s linkStory) observe() {
	s.Observe(s.facts, s.settings)
	s.ObserveLink(s.facts, s.settings)
}

func (s linkStory) checkIn(answered bool) {
	var failure *reason.Reason
	if !answered {
		failure = reason.Unreachable.Because("the modem is silent")
	}
	s.facts.Link = s.facts.Link.After(failure, s.facts.Now)
	s.observe()
}

func (s linkStory) boot(name slot.Name) {
	s.facts.Now = clock.Instant{Boot: s.facts.Now.Boot + "+", Wall: s.facts.Now.Wall}
	s.facts.Link, s.facts.Slots.Primary = campaign.Link{}, name
	for i := range s.facts.Slots.Slots {
		if s.facts.Slots.Slots[i].State = slot.Inactive; s.facts.Slots.Slots[i].Name == name {
			s.facts.Slots.Slots[i].State = slot.Booted
		}
	}
	s.observe()
}

func (s linkStory) reboot(answered bool) {
	s.checkIn(answered)
	s.NoteLinkBeforeReboot(s.facts.Link, s.settings)
	s.boot("B")
}

// passCheck reports whether that confirms the running slot.
func (s linkStory) passCheck() bool {
	if s.DeferConfirmation(s.settings) != nil {
		return false
	}
	s.Confirm(s.facts.Now)
	return true
}

// missLink lets every check-in of the new slot fail, until it is left.
func (s linkStory) missLink() {
	s.t.Helper()
	if s.passCheck() {
		s.t.Fatal("the slot is confirmed without the fleet")
	}
	for step := s.next(); step.Do != campaign.FailLinkCheck; step = s.next() {
		if step.Do == campaign.CheckIn {
			s.checkIn(false)
		} else if s.pass(step.Wait); step.Do != "" || step.Wait == 0 {
			s.t.Fatalf("the step is %+v", step)
		}
	}
	if waited := s.facts.Now.Uptime(); waited != linkDeadline {
		s.t.Errorf("the slot is left after %v", waited)
	}
	s.FailLinkCheck(s.facts, s.settings)
	s.expectTask(campaign.FallBack)
}

// comeBack boots the old slot, and confirms it.
func (s linkStory) comeBack() {
	s.boot("A")
	s.Discarded(s.facts.Now)
	s.passCheck()
}

func (s linkStory) outage() {
	s.pass(linkDeadline / 2)
	s.checkIn(false)
}

func (s linkStory) expectEnd(code reason.Code, left int) {
	s.t.Helper()
	last := s.Attempts[len(s.Attempts)-1]
	if last.State != protocol.RolledBack || last.Why.Code != code || s.AttemptsLeft() != left {
		s.t.Fatalf("the attempt is %s as %s (%s), with %d left; want %s with %d", last.State, last.Why.Code, last.Why.Text, s.AttemptsLeft(), code, left)
	}
}

func TestAHealthySlotIsConfirmedOnceItReachesTheFleet(t *testing.T) {
	s := newLinkStory(t)
	s.reboot(true)
	if s.passCheck() {
		t.Fatal("the slot is confirmed without the fleet")
	}
	s.pass(2 * s.settings.HealthDeadline)
	s.checkIn(false)
	s.expectHold(reason.AwaitingLink)
	s.checkIn(true)
	if s.expectTask(campaign.FinishConfirmation); !s.passCheck() {
		t.Error("the slot is not confirmed")
	}
}

func TestWhetherANewSlotMustReachTheFleet(t *testing.T) {
	for name, c := range map[string]struct {
		start func(linkStory)
		must  bool
	}{
		"answered before the reboot":  {func(s linkStory) { s.reboot(true) }, true},
		"not answered":                {func(s linkStory) { s.reboot(false) }, false},
		"a power cut":                 {func(s linkStory) { s.boot("B") }, true},
		"the network goes down first": {func(s linkStory) { s.checkIn(false); s.boot("B") }, true},
		"long offline":                {func(s linkStory) { s.checkIn(false); s.outage(); s.outage(); s.boot("B") }, false},
		"off in the old release":      {func(s linkStory) { s.settings.LinkDeadline = 0; s.reboot(true); s.settings.LinkDeadline = time.Hour }, false},
		"off in the new release":      {func(s linkStory) { s.reboot(true); s.settings.LinkDeadline = 0 }, false},
		"nothing to fall back to":     {func(s linkStory) { s.reboot(true); s.Observed.ConfirmedSlots = nil }, false},
		"reached in an earlier boot":  {func(s linkStory) { s.reboot(true); s.checkIn(true); s.boot("B") }, false},
	} {
		s := newLinkStory(t)
		if c.start(s); s.passCheck() == c.must {
			t.Errorf("%s: must reach the fleet: %v", name, !c.must)
		}
	}
}

func TestTheReleaseIsAtFaultIfTheOldSlotReachesTheFleet(t *testing.T) {
	s := newLinkStory(t)
	s.reboot(true)
	s.missLink()
	s.comeBack()
	s.checkIn(false) // Its network is not up yet.
	s.expectEnd(reason.LinkUndecided, 0)
	s.checkIn(true)
	s.expectEnd(reason.LinkFailed, 0)
}

func TestAnOutageGivesTheAttemptBackButNotForEver(t *testing.T) {
	s := newLinkStory(t)
	budget := s.Desired.Policy.Budget()
	for round := range 4 {
		s.reboot(round == 0) // A bundle that has missed the fleet needs it from then on.
		s.missLink()
		s.comeBack()
		if s.outage(); round == 3 {
			break
		}
		s.expectEnd(reason.AttemptGivenBack, budget)
		s.expectHold(reason.AwaitingLink)
		s.checkIn(true)
		s.pass(time.Hour)
		s.install()
	}
	s.expectEnd(reason.LinkFailed, 0)
}

func TestARestartBeforeAnyVerdictOnTheLink(t *testing.T) {
	s := newLinkStory(t)
	s.reboot(true)
	s.passCheck()
	s.comeBack() // The bootloader gave the new slot one try.
	s.checkIn(true)
	s.expectEnd(reason.AttemptGivenBack, s.Desired.Policy.Budget())
}

func TestAReleaseThatAlwaysRestartsWithoutTheFleetFailsInTheEnd(t *testing.T) {
	s := newLinkStory(t)
	for round := range 4 {
		s.reboot(true)
		s.passCheck()
		s.comeBack()
		if s.checkIn(true); round < 3 {
			s.pass(time.Hour)
			s.install()
		}
	}
	s.expectEnd(reason.LinkFailed, 0)
}

func TestARestartOfTheOldSlotBeforeItHasTried(t *testing.T) {
	s := newLinkStory(t)
	s.reboot(true)
	s.missLink()
	s.comeBack()
	s.expectEnd(reason.LinkUndecided, 0)
	s.boot("A")
	s.expectEnd(reason.AttemptGivenBack, s.Desired.Policy.Budget())
}

func TestTurningTheRuleOffEndsTheWaitForTheFleet(t *testing.T) {
	s := newLinkStory(t)
	s.reboot(true)
	s.missLink()
	s.comeBack()
	s.outage()
	s.pass(time.Hour)
	s.expectHold(reason.AwaitingLink)
	s.settings.LinkDeadline = 0
	s.expectTask(campaign.Dispatch)
}

func TestASlotThatReachesTheFleetTooLateIsNotAtFault(t *testing.T) {
	s := newLinkStory(t)
	s.reboot(true)
	s.missLink()
	s.checkIn(true)
	s.comeBack()
	s.expectEnd(reason.AttemptGivenBack, s.Desired.Policy.Budget())
}

func TestAnOutageDoesNotExcuseASickSlot(t *testing.T) {
	s := newLinkStory(t)
	s.reboot(true)
	s.missDeadline()
	s.comeBack()
	s.outage()
	s.expectEnd(reason.HealthFailed, 0)
}

func TestASlotThatReachesTheFleetAndCannotBeMarkedIsLeft(t *testing.T) {
	s := newLinkStory(t)
	s.reboot(true)
	s.passCheck()
	s.checkIn(true)
	s.pass(s.settings.HealthDeadline)
	s.facts.MarksFailingFor = s.settings.HealthDeadline
	s.expectTask(campaign.FailHealthCheck)
}

func TestANewerAttemptDoesNotLeaveTheLinkUndecided(t *testing.T) {
	s := newLinkStory(t)
	s.reboot(true)
	s.missLink()
	s.comeBack()
	s.accept(intent(2, statement.Policy{}), campaign.Delivery{})
	s.Dispatch("newer", s.facts)
	if s.checkIn(true); s.Attempts[0].Why.Code != reason.LinkFailed {
		t.Errorf("the first attempt is %s", s.Attempts[0].Why.Code)
	}
}

func TestAStageWaitsForTheFleetsWord(t *testing.T) {
	begin := func(byHand bool) linkStory {
		s := linkStory{soaking(t)}
		if byHand {
			s.installByHand()
		}
		s.settings.LinkDeadline, s.facts.Link.HasFleet = linkDeadline, true
		s.expectTask("")
		s.checkIn(false)
		return s
	}
	begin(false).expectTask(campaign.RunConfirmedStage)
	for _, end := range []func(linkStory){
		func(s linkStory) { s.checkIn(true) },
		func(s linkStory) { s.pass(linkDeadline) },
		func(s linkStory) { s.RequestStage("ops", "it has not run", s.facts.Now) },
	} {
		s := begin(true)
		s.expectTask("")
		end(s)
		s.expectTask(campaign.RunConfirmedStage)
	}
}

func TestAStageIsOwedWhileTheLedgerIsBehind(t *testing.T) {
	s := linkStory{soaking(t)}
	s.PendingConfirmedStage().StageRequested, s.facts.Link.LedgerBehind = true, true
	s.checkIn(true)
	s.facts.Link = campaign.Link{} // The agent restarts, and the link is down.
	s.checkIn(false)
	s.expectTask("")
	if s.NoteOwedStage(s.facts); s.OwedStage() == nil || s.CheckConfirmedStage(s.facts.Now) == nil {
		t.Error("the stage is not owed")
	}
	s.checkIn(true)
	s.expectTask(campaign.RunConfirmedStage)
}
