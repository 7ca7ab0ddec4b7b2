package campaign_test

import (
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

// Slot B runs the images of another bundle, which is now desired.
func TestSatisfiedMeansThatNothingIsLeftToDo(t *testing.T) {
	addLoader := func(s *story, name slot.Name, holds digest.SHA256) {
		s.facts.Slots.Slots = append(s.facts.Slots.Slots, slot.Slot{Name: name, Class: "loader", State: slot.Inactive, Status: slot.OK, Image: holds})
		s.facts.Bundle.Manifest.Images = append(s.facts.Bundle.Manifest.Images, slot.Image{Class: "loader", Digest: newImage})
	}
	for name, c := range map[string]struct {
		change func(*story)
		want   campaign.Task
	}{
		"only images":                {func(*story) {}, campaign.Satisfy},
		"a hook":                     {func(s *story) { s.facts.Bundle.Manifest.ImagesOnly = false }, campaign.Dispatch},
		"artifacts":                  {func(s *story) { s.facts.Bundle.Manifest.Artifacts = 1 }, campaign.Dispatch},
		"another slot boots next":    {func(s *story) { s.facts.Slots.Primary = "A" }, campaign.Dispatch},
		"the image's version agrees": {func(s *story) { s.facts.Slots.Slots[1].Version, s.settings.ImageVersion = "2", "2" }, campaign.Satisfy},
		"it was flashed since":       {func(s *story) { s.facts.Slots.Slots[1].Version, s.settings.ImageVersion = "2", "1" }, campaign.Dispatch},
		"it always said otherwise": {func(s *story) {
			s.facts.Slots.Slots[1].Version, s.settings.ImageVersion, s.Attempts[0].ImageVersion = "2", "v2", "v2"
		}, campaign.Satisfy},
		"its one bootloader":     {func(s *story) { addLoader(s, "L", newImage) }, campaign.Satisfy},
		"one of two bootloaders": {func(s *story) { addLoader(s, "L", newImage); addLoader(s, "M", oldImage) }, campaign.Dispatch},
		"no approval":            {func(s *story) { s.Desired.Policy.Approval = true }, ""},
	} {
		t.Run(name, func(t *testing.T) {
			s := soaking(t)
			rebuilt := intent(2, statement.Policy{})
			rebuilt.Artifact.SHA256 = digest.Of([]byte("rebuilt"))
			s.accept(rebuilt, campaign.Delivery{})
			c.change(s)
			if s.expectTask(c.want); s.Drifted() {
				t.Error("it is called drift")
			}
		})
	}
}

func TestTheBundleThatInstalledTheSlotIsNotFetchedAgain(t *testing.T) {
	s := soaking(t)
	s.Attempts[0].Manifest.ImagesOnly = false
	s.accept(intent(2, statement.Policy{}), campaign.Delivery{})
	s.facts.Bundle = campaign.Bundle{}
	if s.expectTask(campaign.Satisfy); s.WantsBundle(s.facts.Now, s.settings) {
		t.Error("it wants the bundle")
	}
}
