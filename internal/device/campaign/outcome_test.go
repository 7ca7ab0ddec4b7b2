package campaign_test

import (
	"slices"
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Slot B held an older install when the attempt was dispatched, and RAUC's
// word on it was not heard.
func TestOutcomeFromEvidence(t *testing.T) {
	type after struct {
		status   slot.Status
		image    digest.SHA256
		installs uint32
		primary  slot.Name
	}
	for name, c := range map[string]struct {
		after
		want protocol.AttemptState
	}{
		"untouched, or half written on an old RAUC": {after{slot.OK, oldImage, 1, "A"}, protocol.Interrupted},
		"half written":                   {after{slot.Pending, oldImage, 1, "A"}, protocol.Interrupted},
		"a hook failed":                  {after{slot.Failed, newImage, 2, "A"}, protocol.Failed},
		"written and not activated":      {after{slot.OK, newImage, 2, "A"}, protocol.Interrupted},
		"written and activated":          {after{slot.OK, newImage, 2, "B"}, protocol.Written},
		"activated with the old content": {after{slot.OK, oldImage, 1, "B"}, protocol.Unknown},
		"activated while half written":   {after{slot.Pending, oldImage, 1, "B"}, protocol.Unknown},
		"written by somebody else":       {after{slot.OK, digest.Of([]byte("other")), 2, "B"}, protocol.Unknown},
		"somebody else failed":           {after{slot.Failed, digest.Of([]byte("other")), 2, "A"}, protocol.Unknown},
		"written, and then failed again": {after{slot.Failed, newImage, 3, "A"}, protocol.Unknown},
		"written, and then begun again":  {after{slot.Pending, "", 2, "A"}, protocol.Unknown},
		"forgotten":                      {after{"", "", 0, "A"}, protocol.Unknown},
	} {
		s := newStory(t)
		s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
		s.dispatch()
		b := &s.facts.Slots.Slots[1]
		b.Status, b.Image, b.Installs, b.Good, s.facts.Slots.Primary = c.status, c.image, c.installs, c.primary == "B", c.primary
		step := s.next()
		if got := s.Attempts[0]; got.State != c.want || got.Why.Text == "" || (step.Do == campaign.Reboot) != (c.want == protocol.Written) {
			t.Errorf("%s: the attempt is %s (%s) and the step %q, want %s", name, got.State, got.Why.Text, step.Do, c.want)
		}
	}
}

func TestASlotThatIsPrimaryAndWasNotBootedIsNoFallback(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	// The power failed, and somebody installed the same bundle before the agent looked.
	b := &s.facts.Slots.Slots[1]
	s.facts.Now.Boot, s.facts.Slots.Primary, b.Image, b.Installs = "second", "B", newImage, 2
	s.next()
	if got := s.Attempts[0].State; got != protocol.Unknown || s.Discard != "" {
		t.Errorf("the attempt is %s, and slot %q is to be discarded", got, s.Discard)
	}
}

func TestABootOfTheTargetIsNoInterruption(t *testing.T) {
	s := newStory(t)
	s.facts.Slots.Slots[1] = slot.Slot{Name: "B", Class: "rootfs", Bootname: "B", State: slot.Inactive}
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	// RAUC lost its status file, and B is on the last of its tries.
	s.facts.Now.Boot, s.facts.Slots.Slots[0].State, s.facts.Slots.Slots[1].State = "fourth", slot.Inactive, slot.Booted
	if s.next(); s.Attempts[0].State != protocol.Unknown {
		t.Errorf("the attempt is %s", s.Attempts[0].State)
	}
}

func TestABootOfAnEarlierInstallIsAnInterruption(t *testing.T) {
	s := newStory(t)
	s.facts.Slots.Primary = "B"
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.facts.Now.Boot, s.facts.Slots.Slots[0].State, s.facts.Slots.Slots[1].State = "second", slot.Inactive, slot.Booted
	if s.next(); s.Attempts[0].State != protocol.Interrupted {
		t.Errorf("the attempt is %s", s.Attempts[0].State)
	}
}

// awaitingActivation has slot B written by a RAUC that leaves the activation to Pawl.
func awaitingActivation(t *testing.T) *story {
	t.Helper()
	s := newStory(t)
	s.settings.NoActivate = true
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.facts.Slots.Slots[1].Image, s.facts.Slots.Slots[1].Installs = newImage, 2
	s.expectTask(campaign.Activate)
	return s
}

func TestASlotThatRAUCHasForgottenIsNotActivated(t *testing.T) {
	s := awaitingActivation(t)
	s.facts.Slots = &slot.Snapshot{Primary: "A", Slots: []slot.Slot{s.facts.Slots.Slots[0], {Name: "B", Class: "rootfs", Bootname: "B", State: slot.Inactive}}}
	s.expectHold(reason.EvidenceConflict)
}

func TestASlotIsActivatedAfterAnotherInstallOnlyIfThatFinished(t *testing.T) {
	for _, finished := range []bool{false, true} {
		s := awaitingActivation(t)
		idle := slot.Snapshot{Primary: "A", Slots: slices.Clone(s.facts.Slots.Slots)}
		s.facts.Slots = nil
		s.expectHold(reason.InstallerBusy)
		if s.facts.Slots = &idle; finished {
			idle.Slots[1].Installs++
			s.expectTask(campaign.Activate)
		} else {
			s.expectHold(reason.EvidenceConflict)
		}
	}
}

func TestAFailureIsNotChargedToASlotThatAnotherInstallHasWritten(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	b := &s.facts.Slots.Slots[1]
	s.facts.Completion = &campaign.Completion{Error: "Post-install handler error"}
	s.facts.Slots.Primary, b.Image, b.Installs = "B", digest.Of([]byte("other")), 3
	if s.expectHold(reason.EvidenceConflict); s.Discard != "" {
		t.Errorf("slot %s is to be discarded", s.Discard)
	}
}

func TestASlotIsNotConfirmedIfRAUCHasForgottenWhatAnotherInstallDidToIt(t *testing.T) {
	s := newStory(t)
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.dispatch()
	s.facts.Slots.Primary, s.facts.Slots.Slots[1].Image, s.facts.Slots.Slots[1].Installs = "B", newImage, 2
	s.expectTask(campaign.Reboot)
	s.facts.Slots = nil
	s.expectHold(reason.InstallerBusy)
	s.facts.Now.Boot, s.facts.Slots = "second", &slot.Snapshot{Primary: "B", Slots: []slot.Slot{
		{Name: "A", Class: "rootfs", Bootname: "A", State: slot.Inactive, Good: true},
		{Name: "B", Class: "rootfs", Bootname: "B", State: slot.Booted, Good: true},
	}}
	if s.next(); s.Attempts[0].State != protocol.Unknown {
		t.Errorf("the attempt is %s", s.Attempts[0].State)
	}
}
