package campaign_test

import (
	"slices"
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

func (s *story) loseStatus(name slot.Name) {
	s.facts.Slots.Slots = slices.Clone(s.facts.Slots.Slots)
	lost := s.slot(name)
	lost.Status, lost.Image, lost.Installs, lost.Activations = "", "", 0, 0
}

// bootUnrecordedWrite dispatches a bundle that may have a handler, and boots slot B with no word from RAUC.
func (s *story) bootUnrecordedWrite() {
	s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
	s.facts.Bundle.Manifest.ImagesOnly = false
	s.dispatch()
	s.facts.Slots.Primary = "B"
	s.restart("B")
	s.passCheck()
	s.Resolve(statement.Resolution{Attempt: s.Attempts[0].ID, Verdict: statement.Done}, s.facts.Now)
}

func TestASlotKeepsItsProofWhenItsAttemptIsRuledDone(t *testing.T) {
	for name, before := range map[string]func(*story){
		"RAUC shows nothing":       func(s *story) { s.loseStatus("B") },
		"RAUC shows the old image": func(*story) {},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			before(s)
			s.bootUnrecordedWrite()
			s.expectTask(campaign.RunConfirmedStage)
			if proven := s.proven(); !slices.Contains(proven, "B") || s.Attempts[0].State != protocol.Confirmed {
				t.Errorf("proven are %v, and the attempt is %s", proven, s.Attempts[0].State)
			}
		})
	}
}

func TestALostStatusDoesNotBringBackAnUnrecordedWrite(t *testing.T) {
	s := newStory(t)
	s.loseStatus("B")
	s.bootUnrecordedWrite()
	s.next()
	s.restart("A")
	s.facts.Slots.Primary = "A"
	s.passCheck()
	other := intent(2, statement.Policy{})
	other.Artifact.SHA256 = oldImage
	s.accept(other, campaign.Delivery{})
	s.facts.Bundle.Manifest.Images[0].Digest = oldImage
	s.dispatch()
	s.install("B")
	s.slot("B").Image, s.facts.Slots.Primary = oldImage, "B"
	s.next()
	s.restart("B")
	s.passCheck()
	s.loseStatus("B")
	if proven := s.proven(); !slices.Contains(proven, "B") || s.Observed.Slots.Booted().Image == newImage {
		t.Errorf("proven are %v, and the slot is %+v", proven, s.Observed.Slots.Booted())
	}
}
