package campaign_test

import (
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// install is what a finished install leaves in RAUC's record. The bootloader is left to the caller.
func (s *story) install(name slot.Name) {
	written := s.slot(name)
	written.Status, written.Image = slot.OK, newImage
	written.Installs++
	written.Activations++
}

// installBehindFlag is an install on a backend that tries once, and does not show that it will.
func (s *story) installBehindFlag(name slot.Name) {
	s.install(name)
	s.slot(name).Good = false
}

func (s *story) seeRAUCBusy() {
	busy := s.facts
	busy.Slots = nil
	s.Observe(busy, s.settings)
}

func (s *story) dispatchAndRestart(name slot.Name) {
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.restart(name)
}

func TestAnInstallByHandBeforeTheFirstLookOfABoot(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*story)
		want   campaign.GoodMark
	}{
		"behind a flag": {func(s *story) { s.restart("A"); s.installBehindFlag("B") }, campaign.GoodMark{ByName: true}},
		"behind a flag, with no record": {func(s *story) {
			s.Record = &campaign.Record{}
			s.install("A")
			s.installBehindFlag("B")
		}, campaign.GoodMark{ByName: true}},
		"behind a flag, and RAUC counts anew": {func(s *story) {
			s.slot("B").Activations = 3
			s.restart("A")
			s.next()
			s.restart("A")
			s.slot("B").Installs, s.slot("B").Activations = 0, 0
			s.installBehindFlag("B")
		}, campaign.GoodMark{ByName: true}},
		"a boot later, the flag is gone": {func(s *story) {
			s.restart("A")
			s.installBehindFlag("B")
			s.next()
			s.restart("A")
		}, campaign.GoodMark{}},
		"it broke off": {func(s *story) {
			s.restart("A")
			s.installBehindFlag("B")
			s.slot("B").Status = slot.Pending
		}, campaign.GoodMark{}},
		"after a fall-back that could not be recorded": {func(s *story) {
			s.dispatchAndRestart("A")
			s.install("B")
			s.slot("A").Activations++
			s.install("B")
			s.facts.Slots.Primary = "B"
		}, campaign.GoodMark{Keep: "B"}},
		"from Pawl's new slot": {func(s *story) {
			s.dispatchAndRestart("B")
			s.install("B")
			s.install("A")
		}, campaign.GoodMark{Keep: "A"}},
		"from Pawl's new slot, behind a flag": {func(s *story) {
			s.dispatchAndRestart("B")
			s.install("B")
			s.installBehindFlag("A")
			s.facts.Slots.Primary = "B"
		}, campaign.GoodMark{ByName: true}},
		"from a slot that the device has failed to leave": {func(s *story) {
			s.Observed.Boot.Health, s.Observed.Boot.FailedFallBacks = protocol.HealthFailed, 3
			s.restart("A")
			s.install("B")
			s.facts.Slots.Primary = "B"
		}, campaign.GoodMark{Keep: "B"}},
		"none: the old slot's status has come back": {func(s *story) {
			s.install("A")
			s.next()
			s.Confirm(s.facts.Now)
			known := *s.slot("A")
			*s.slot("A") = slot.Slot{Name: "A", Class: "rootfs", Bootname: "A", State: slot.Booted, Good: true}
			s.next()
			*s.slot("A") = known
			s.restart("B")
			s.install("B")
		}, campaign.GoodMark{}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			c.change(s)
			s.next()
			s.next()
			if got := s.PlanGoodMark(*s.facts.Slots); got != c.want {
				t.Errorf("the plan is %+v", got)
			}
		})
	}
}

func TestTheMarkWaitsForABootloaderThatMayHideAnInstall(t *testing.T) {
	s := newStory(t)
	s.restart("A")
	s.install("B")
	s.facts.Slots.Primary, s.slot("A").Good, s.slot("B").Good = "", false, false
	if s.next(); s.AwaitReading(s.facts.Now) == nil {
		t.Error("it does not wait")
	}
	if s.pass(time.Minute); s.AwaitReading(s.facts.Now) != nil {
		t.Error("it waits for ever")
	}
}

func TestAnInstallInALaterBootIsNotTheAttempts(t *testing.T) {
	for name, c := range map[string]struct {
		booted slot.Name
		busy   bool
		want   protocol.AttemptState
	}{
		"it may have written the slot": {"A", true, protocol.Unknown},
		"it cannot write what runs":    {"B", true, protocol.Written},
		"none is seen":                 {"A", false, protocol.RolledBack},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			if s.dispatchAndRestart(c.booted); c.busy {
				s.seeRAUCBusy()
			}
			s.installBehindFlag("B")
			if s.next(); s.Attempts[0].State != c.want {
				t.Errorf("the attempt is %s", s.Attempts[0].State)
			}
		})
	}
}

// Before 1.11, an install that breaks off leaves the slot's status as it was.
func TestASlotThatMayBeTornAfterARestartIsNotActivated(t *testing.T) {
	s := newStory(t)
	s.settings.NoActivate = true
	s.dispatchAndRestart("A")
	s.slot("B").Image, s.slot("B").Installs, s.slot("B").Good = newImage, 2, false
	s.seeRAUCBusy()
	if s.next(); s.Attempts[0].State != protocol.Unknown {
		t.Errorf("the attempt is %s", s.Attempts[0].State)
	}
}
