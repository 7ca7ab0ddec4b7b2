package campaign_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

func (s *story) slot(name slot.Name) *slot.Slot {
	return &s.facts.Slots.Slots[slices.IndexFunc(s.facts.Slots.Slots, func(each slot.Slot) bool { return each.Name == name })]
}

// restart begins a new boot, of the named slot or from outside the slots.
func (s *story) restart(name slot.Name) {
	s.facts.Now.Boot += "+"
	for i := range s.facts.Slots.Slots {
		each := &s.facts.Slots.Slots[i]
		if each.State = slot.Inactive; each.Name == name {
			each.State = slot.Booted
		}
	}
}

func (s *story) addSlot(added slot.Slot) { s.facts.Slots.Slots = append(s.facts.Slots.Slots, added) }

func (s *story) activateByHand(name slot.Name) {
	s.slot(name).Activations++
	s.slot(name).Good, s.facts.Slots.Primary = true, name
}

func (s *story) proven() (names []slot.Name) {
	s.next()
	for _, proof := range s.Observed.ConfirmedSlots {
		names = append(names, proof.Slot)
	}
	return names
}

func TestWhatComesBeforeAWrite(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*story)
		want   campaign.Task
	}{
		"marked good in this boot":    {func(*story) {}, campaign.Dispatch},
		"passed in an earlier boot":   {func(s *story) { s.restart("A") }, campaign.CheckHealth},
		"unhealthy":                   {func(s *story) { s.restart("A"); s.missDeadline() }, campaign.MakeBootable},
		"marked bad since":            {func(s *story) { s.slot("A").Good, s.facts.Slots.Primary = false, "B" }, campaign.MakeBootable},
		"the spare is first":          {func(s *story) { s.activateByHand("B") }, campaign.Dispatch},
		"the spare may have BootNext": {func(s *story) { s.activateByHand("B"); s.settings.BootNext = true }, campaign.MakeBootable},
		"a flag that does not show":   {func(s *story) { s.slot("B").Activations++ }, campaign.MakeBootable},
		"outside the slots":           {func(s *story) { s.restart("") }, campaign.Dispatch},
		"no bootname":                 {func(s *story) { s.addSlot(slot.Slot{Name: "R"}); s.restart("R") }, campaign.Dispatch},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			c.change(s)
			s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
			s.expectTask(c.want)
		})
	}
}

func TestMarksThatDoNotShowHoldTheWrite(t *testing.T) {
	s := newStory(t)
	s.slot("A").Good = false
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.expectTask(campaign.MakeBootable)
	s.MadeBootable()
	s.facts.MadeBootable.At = s.facts.Now
	s.expectHold(reason.NotBootable)
	s.slot("A").Good = true
	s.dispatch()
}

func TestAnActivationInALaterBootWaitsForTheVerdict(t *testing.T) {
	s := awaitingActivation(t)
	s.restart("A")
	s.expectTask(campaign.CheckHealth)
	s.Confirm(s.facts.Now)
	s.expectTask(campaign.Activate)
}

func TestHowTheRunningSlotIsMarkedGood(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*story)
		want   campaign.GoodMark
	}{
		"nothing waits":             {func(*story) {}, campaign.GoodMark{}},
		"an install by hand":        {func(s *story) { s.activateByHand("B") }, campaign.GoodMark{Keep: "B"}},
		"a flag that does not show": {func(s *story) { s.slot("B").Activations++ }, campaign.GoodMark{Keep: "B"}},
		"picked in the boot menu":   {func(s *story) { s.activateByHand("B"); s.restart("A") }, campaign.GoodMark{Keep: "B"}},
		"the other slot has failed": {func(s *story) { s.slot("B").Activations++; s.restart("A") }, campaign.GoodMark{}},
		"on trial, behind the old":  {func(s *story) { s.slot("B").Activations++; s.restart("B") }, campaign.GoodMark{}},
		"made bootable for an attempt": {func(s *story) {
			s.MadeBootable()
			s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
			s.dispatch()
			s.activateByHand("B")
			s.facts.Completion = &campaign.Completion{Succeeded: true}
			s.slot("B").Image, s.slot("B").Installs = newImage, 2
		}, campaign.GoodMark{Skip: true}},
		"Pawl has installed it":     {func(s *story) { s.bootNewSlot() }, campaign.GoodMark{Reclaim: true}},
		"given up, and healthy now": {func(s *story) { s.giveUpNewSlot(); s.restart("B") }, campaign.GoodMark{Reclaim: true}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			c.change(s)
			s.next()
			if got := s.PlanGoodMark(*s.facts.Slots); got != c.want {
				t.Errorf("the plan is %+v", got)
			}
		})
	}
}

func TestASlotThatWasMarkedBadSinceItsActivationIsNotActivatedAgain(t *testing.T) {
	torn := slot.Snapshot{Primary: "A", Slots: []slot.Slot{{Name: "A", Good: true}, {Name: "B"}}}
	if (campaign.GoodMark{Keep: "B"}).MustRestore(torn, torn) {
		t.Error("it is activated")
	}
}

func TestAMarkCountsOnlyIfItIsReadBack(t *testing.T) {
	for _, c := range []struct {
		good, reclaim bool
		primary       slot.Name
		counts        bool
	}{
		{good: true, primary: "A", counts: true},
		{good: true, primary: "B", counts: true},
		{good: true, primary: "B", reclaim: true},
		{primary: "A"},
		{},
	} {
		after := slot.Snapshot{Primary: c.primary, Slots: []slot.Slot{{Name: "A", State: slot.Booted, Good: c.good}}}
		if err := (campaign.GoodMark{Reclaim: c.reclaim}).Check(after); (err == nil) != c.counts {
			t.Errorf("%+v: %v", c, err)
		}
	}
}

func (s *story) giveUpNewSlot() {
	s.bootNewSlot()
	s.missDeadline()
	s.expectTask(campaign.FallBack)
	s.activateByHand("A")
	s.FellBack(s.facts.Now)
	s.expectTask(campaign.Reboot)
}

func TestFallBacksThatDoNotTakeAreBounded(t *testing.T) {
	s := newStory(t)
	s.giveUpNewSlot()
	for range 2 {
		s.restart("B")
		s.missDeadline()
		s.expectTask(campaign.FallBack)
		s.FellBack(s.facts.Now)
	}
	for range 2 {
		s.restart("B")
		s.missDeadline()
		s.expectTask(campaign.CancelFallBack)
		s.CancelFallBack(s.facts.Now)
		s.expectHold(reason.FallBackFailed)
	}
}

func TestAFallBackThatWasNotSavedGoesOn(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*story)
		want   campaign.Task
	}{
		"left":                    {func(s *story) { s.activateByHand("A") }, campaign.FallBack},
		"on its one try":          {func(*story) {}, campaign.CheckHealth},
		"RAUC's counts come back": {func(s *story) { s.activateByHand("A"); s.slot("B").Activations++ }, campaign.CheckHealth},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.bootNewSlot()
			s.next()
			s.slot("B").Good, s.facts.Slots.Primary = false, "A"
			c.change(s)
			s.expectTask(c.want)
		})
	}
}

func TestAFallbackThatReadsAsBad(t *testing.T) {
	for name, c := range map[string]struct {
		after    time.Duration
		recovers bool
		want     campaign.Task
	}{
		"for a moment": {2 * time.Second, true, campaign.FallBack},
		"for good":     {time.Minute, false, campaign.CancelFallBack},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.bootNewSlot().Good = false
			s.missDeadline()
			s.expectHold(reason.NotBootable)
			s.pass(c.after)
			s.slot("A").Good = c.recovers
			s.expectTask(c.want)
		})
	}
}

func TestAReleaseThatCannotMarkIsLeftToTheBootloader(t *testing.T) {
	s := newStory(t)
	s.bootNewSlot().Good = false
	s.next()
	s.pass(s.settings.HealthDeadline)
	s.facts.MarksFailingFor = s.settings.HealthDeadline
	s.expectTask(campaign.FailHealthCheck)
	s.FailHealthCheck(s.facts, s.settings)
	s.expectTask(campaign.Reboot)
}

func TestWhenAProofIsLost(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*story)
		kept   bool
	}{
		"it reads as bad":       {func(s *story) { s.slot("A").Good = false }, true},
		"a write has begun":     {func(s *story) { s.slot("A").Status = slot.Pending }, false},
		"it is written":         {func(s *story) { s.slot("A").Status, s.slot("A").Installs = slot.OK, 1 }, false},
		"it is read-only":       {func(s *story) { s.settings.ReadOnly = []slot.Name{"A"} }, false},
		"it boots as it did":    {func(s *story) { s.restart("A"); s.settings.ImageVersion = "1" }, true},
		"it has been reflashed": {func(s *story) { s.restart("A"); s.settings.ImageVersion = "3" }, false},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.restart("A")
			s.settings.ImageVersion = "1"
			s.next()
			s.Confirm(s.facts.Now)
			s.restart("B")
			s.settings.ImageVersion = "2"
			c.change(s)
			if proven := s.proven(); slices.Contains(proven, "A") != c.kept {
				t.Errorf("proven are %v", proven)
			}
		})
	}
}

// Before 1.11, the only trace of the write is that its slot is marked bad.
func TestOfThreeSlotsOnlyTheOneThatWasTornLosesItsProof(t *testing.T) {
	s := newStory(t)
	s.addSlot(slot.Slot{Name: "C", Class: "rootfs", Bootname: "C", Good: true})
	for _, name := range []slot.Name{"B", "C"} {
		s.activateByHand(name)
		s.restart(name)
		s.next()
		s.Confirm(s.facts.Now)
	}
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.slot("A").Good = false
	s.restart("C")
	if got := fmt.Sprintln(s.proven(), s.Attempts[0].State, s.Attempts[0].Target); got != "[B C] interrupted A\n" {
		t.Errorf("proofs, state and target are %s", got)
	}
}

func TestGRUBPassingOverTheRunningSlotIsNoActivation(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.restart("A")
	s.slot("A").Good, s.facts.Slots.Primary = false, "B"
	if s.next(); s.Attempts[0].State != protocol.Interrupted {
		t.Errorf("the attempt is %s", s.Attempts[0].State)
	}
}

func TestARescueSystemIsNeverMadePrimary(t *testing.T) {
	s := newStory(t)
	s.addSlot(slot.Slot{Name: "R", Class: "rescue", Bootname: "R", Good: true})
	s.settings.ReadOnly = []slot.Name{"R"}
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.slot("B").Image, s.slot("B").Installs = newImage, 2
	s.activateByHand("B")
	s.expectTask(campaign.Reboot)

	s.restart("R")
	if s.expectHold(reason.AwaitingReboot); s.MayConfirm() == nil {
		t.Error("it may be confirmed")
	}
	s.tombstone(2)
	if s.expectTask(campaign.Discard); s.SuccessorOf("B") != "A" {
		t.Errorf("slot %q is to be primary", s.SuccessorOf("B"))
	}
}

func TestARescueSystemRisksTheOnlyProvenSlotOnlyForARepair(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.next()
	for range 2 {
		s.restart("")
		s.expectHold(reason.RescueSystem)
	}
	s.accept(intent(2, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
}

func TestAHandlerThatActivatesNothingIsNotBooted(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.facts.Bundle.Manifest.ImagesOnly = false
	s.dispatch()
	s.facts.Completion = &campaign.Completion{Succeeded: true}
	s.expectHold(reason.AwaitingActivation)
	s.facts.Slots.Primary = "B"
	s.expectTask(campaign.Reboot)
	s.slot("B").Installs++
	if s.next(); s.Attempts[0].State != protocol.Withdrawn {
		t.Errorf("after a foreign install the attempt is %s", s.Attempts[0].State)
	}
}

func TestWithoutStateAProvenSlotStaysBootableBesideOneThatWouldNotBoot(t *testing.T) {
	s := newStory(t)
	s.bootNewSlot()
	s.next()
	s.Confirm(s.facts.Now)
	s.restart("B")
	s.slot("A").Good, s.slot("B").Good, s.facts.Slots.Primary = false, false, ""
	if s.next(); !s.MustStayBootable() {
		t.Error("nothing would boot")
	}
}
