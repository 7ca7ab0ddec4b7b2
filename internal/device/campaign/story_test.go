package campaign_test

import (
	"crypto/ed25519"
	"fmt"
	"slices"
	"testing"
	"time"

	"pawl/internal/device/campaign"
	"pawl/internal/platform/clock"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

var (
	domain = statement.Domain{Authority: "acme", Epoch: "e1"}
	key    = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	noon   = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)

	oldImage, newImage = digest.Of([]byte("old")), digest.Of([]byte("new"))
)

// story is a record with the facts that it is shown. It begins on a confirmed
// slot A, with slot B holding an older install.
type story struct {
	t *testing.T
	*campaign.Record
	facts    campaign.Facts
	settings campaign.Settings
}

func newStory(t *testing.T) *story {
	s := &story{
		t: t, Record: &campaign.Record{ID: "record", Domain: domain},
		settings: campaign.Settings{RetryBackoff: 5 * time.Second, StallAfter: time.Hour, HealthDeadline: time.Minute},
		facts: campaign.Facts{Now: clock.Instant{Boot: "first", Wall: noon, Trusted: true}, Slots: &slot.Snapshot{Primary: "A", Slots: []slot.Slot{
			{Name: "A", Class: "rootfs", Bootname: "A", State: slot.Booted, Good: true},
			{Name: "B", Class: "rootfs", Bootname: "B", State: slot.Inactive, Good: true, Status: slot.OK, Image: oldImage, Installs: 1},
		}}},
	}
	s.Observe(s.facts, s.settings)
	s.Confirm(s.facts.Now)
	s.PendingConfirmedStage().ConfirmedStageDone = true
	return s
}

func intent(generation statement.Generation, policy statement.Policy) statement.Intent {
	return statement.Intent{
		Domain: domain, Generation: generation, Scope: statement.Scope{All: true}, Action: statement.Install,
		Artifact: statement.Artifact{SHA256: newImage, Size: 1}, Policy: policy,
	}
}

// accept delivers an intent, with its bundle at hand, and returns the decision.
func (s *story) accept(said statement.Intent, delivery campaign.Delivery) reason.Decision {
	signed, err := statement.Sign(said, key)
	if err != nil {
		s.t.Fatal(err)
	}
	entries := s.Accept(said, signed, delivery)
	s.facts.Bundle = campaign.Bundle{
		Intent: s.Desired.IntentID, Ready: true, Inspected: true, Manifest: &slot.Manifest{ImagesOnly: true, Images: []slot.Image{{Class: "rootfs", Digest: newImage}}},
	}
	return entries[len(entries)-1].Decision
}

func (s *story) next() campaign.Step {
	s.Observe(s.facts, s.settings)
	return s.Next(s.facts, s.settings)
}

func (s *story) expectHold(code reason.Code) campaign.Step {
	s.t.Helper()
	step := s.next()
	if step.Do != "" || step.Hold == nil || step.Hold.Code != code {
		s.t.Fatalf("the step is %q with hold %v, want hold %s", step.Do, step.Hold, code)
	}
	return step
}

func (s *story) dispatch() {
	s.t.Helper()
	if step := s.next(); step.Do != campaign.Dispatch {
		s.t.Fatalf("the step is %q with hold %v, want a dispatch", step.Do, step.Hold)
	}
	s.Dispatch(statement.AttemptID(fmt.Sprint(s.facts.Now.UptimeMillis, len(s.Attempts))), s.facts)
	s.facts.Slots = new(*s.facts.Slots)
	s.facts.Slots.Slots = slices.Clone(s.facts.Slots.Slots)
}

func (s *story) pass(d time.Duration) {
	s.facts.Now.UptimeMillis += d.Milliseconds()
	s.facts.Now.Wall = s.facts.Now.Wall.Add(d)
}
