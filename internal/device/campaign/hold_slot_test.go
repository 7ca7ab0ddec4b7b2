package campaign_test

import (
	"slices"
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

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

func TestAnotherReleaseThatIsInstalledByHandDuringAHoldBoots(t *testing.T) {
	for name, restarts := range map[string]bool{"while the agent looks": false, "before its first look": true} {
		t.Run(name, func(t *testing.T) {
			s := aboutToReboot(t)
			s.pause()
			s.deactivate()
			if s.next(); restarts {
				s.restart("A")
			} else {
				s.seeRAUCBusy()
			}
			s.installBehindFlag("B")
			s.slot("B").Image = oldImage
			s.next()
			if plan := s.PlanGoodMark(*s.facts.Slots); s.Discard != "" || plan == (campaign.GoodMark{}) || s.Attempts[0].State != protocol.Withdrawn {
				t.Errorf("%q is discarded, the plan is %+v, and the attempt is %s", s.Discard, plan, s.Attempts[0].State)
			}
			s.restart("B")
			if s.passCheck(); !slices.Contains(s.proven(), "B") || !s.Held() {
				t.Errorf("proven are %v, and the hold is %v", s.proven(), s.FleetHold)
			}
		})
	}
}

func TestTheHeldReleaseStaysHeldWhenItIsInstalledByHand(t *testing.T) {
	for name, restarts := range map[string]bool{"while the agent looks": false, "before its first look": true} {
		t.Run(name, func(t *testing.T) {
			s := aboutToReboot(t)
			s.pause()
			s.deactivate()
			if s.next(); restarts {
				s.restart("A")
			} else {
				s.seeRAUCBusy()
			}
			s.installBehindFlag("B")
			if s.deactivate(); restarts {
				s.passCheck()
			}
			s.expectHold(reason.CampaignPaused)
		})
	}
}
