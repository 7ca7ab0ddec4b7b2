package campaign_test

import (
	"fmt"
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

func (s *story) tombstone(generation statement.Generation) {
	s.accept(statement.Intent{Domain: s.Domain, Generation: generation, Scope: statement.Scope{All: true}, Action: statement.None}, campaign.Delivery{})
}

// soaking has generation 1 confirmed in slot B, with its confirmed stage to come.
func soaking(t *testing.T) *story {
	t.Helper()
	s := newStory(t)
	s.bootNewSlot()
	s.passCheck()
	return s
}

func (s *story) passCheck() {
	s.t.Helper()
	s.expectTask(campaign.CheckHealth)
	s.Confirm(s.facts.Now)
	s.facts.Stage.HasEffects = true
}

func (s *story) loseRecord() {
	s.Record = &campaign.Record{ID: "another", Domain: domain, PastLost: true}
	s.StartReconciling("nonce", "it is lost")
	if _, err := s.Recover(5); err != nil {
		s.t.Fatal(err)
	}
}

// installByHand writes slot A, and boots it.
func (s *story) installByHand() { s.writeAndBoot(func() { s.next() }) }

// findInstall is a device with no mirror that finds slot A written after a reboot, as it does when its state goes back in time.
func (s *story) findInstall(first func()) {
	s.settings.Unmirrored = true
	s.next()
	s.writeAndBoot(first)
}

func (s *story) writeAndBoot(meanwhile func()) {
	a, b := &s.facts.Slots.Slots[0], &s.facts.Slots.Slots[1]
	s.facts.Slots = &slot.Snapshot{Primary: "A", Slots: []slot.Slot{*a, *b}}
	a, b = &s.facts.Slots.Slots[0], &s.facts.Slots.Slots[1]
	a.Status, a.Image, a.Installs = slot.OK, digest.Of([]byte("by hand")), a.Installs+1
	meanwhile()
	s.facts.Now.Boot, a.State, b.State = "by hand", slot.Booted, slot.Inactive
	s.passCheck()
}

func TestTheConfirmedStageNeedsEvidence(t *testing.T) {
	const runs, owed, waits = "runs", "owed", "waits"
	again := func(s *story, generation statement.Generation, policy statement.Policy) {
		said := intent(generation, policy)
		said.Domain = s.Domain
		s.accept(said, campaign.Delivery{})
		if s.next().Do == campaign.Satisfy {
			s.Satisfy("again", s.facts)
		}
	}
	handOver := func(s *story) { s.ApplyHandover(statement.Domain{Authority: "acme", Epoch: "e2"}) }
	request := func(s *story) { s.RequestStage("ops", "it is wanted", s.facts.Now) }
	for name, c := range map[string]struct {
		change func(*story)
		want   string
	}{
		"wanted":                    {func(*story) {}, runs},
		"cancelled":                 {func(s *story) { s.tombstone(2) }, owed},
		"cancelled, then wanted":    {func(s *story) { s.tombstone(2); again(s, 3, statement.Policy{}) }, runs},
		"wanted, with no approval":  {func(s *story) { again(s, 2, statement.Policy{Approval: true}) }, owed},
		"wanted, in years":          {func(s *story) { again(s, 2, statement.Policy{NotBefore: noon.AddDate(70, 0, 0)}) }, owed},
		"wanted, until yesterday":   {func(s *story) { again(s, 2, statement.Policy{NotAfter: noon.AddDate(0, 0, -1)}) }, owed},
		"handed over":               {handOver, owed},
		"handed over, then wanted":  {func(s *story) { handOver(s); again(s, 1, statement.Policy{}) }, runs},
		"conflict":                  {func(s *story) { s.Desired.ConflictingDigest = oldImage }, owed},
		"reconciling":               {func(s *story) { s.StartReconciling("nonce", "the identity is lost") }, owed},
		"attempt no longer on file": {func(s *story) { s.Attempts, s.facts.Bundle = nil, campaign.Bundle{} }, owed},
		"record recovered":          {func(s *story) { s.loseRecord(); s.passCheck() }, owed},
		"recovered, then cancelled": {func(s *story) { s.loseRecord(); s.passCheck(); s.tombstone(6) }, owed},
		"recovered, then by hand":   {func(s *story) { s.loseRecord(); s.passCheck(); s.installByHand() }, runs},
		"cancelled, then by hand":   {func(s *story) { s.tombstone(2); s.installByHand() }, runs},
		"found after a reboot":      {func(s *story) { s.findInstall(func() {}) }, runs},
		"found, then cancelled":     {func(s *story) { s.findInstall(func() {}); s.tombstone(2) }, owed},
		"found, then handed over":   {func(s *story) { s.findInstall(func() {}); handOver(s) }, owed},
		"cancelled, then found":     {func(s *story) { s.findInstall(func() { s.tombstone(2) }) }, owed},
		"seen, then cancelled":      {func(s *story) { s.findInstall(func() { s.next() }); s.tombstone(2) }, runs},
		"requested":                 {func(s *story) { s.tombstone(2); request(s) }, runs},
		"requested, then cancelled": {func(s *story) { s.tombstone(2); request(s); s.tombstone(3) }, owed},
		"not checked in this boot":  {func(s *story) { s.facts.Now.Boot = "third" }, waits},
		"another attempt is active": {func(s *story) {
			s.Attempts = append(s.Attempts, campaign.Attempt{ID: "next", IntentID: s.Desired.IntentID, State: protocol.Unknown})
		}, waits},
		"a bootloader's update is wanted": {func(s *story) {
			s.facts.Slots.Slots = append(s.facts.Slots.Slots, slot.Slot{Name: "loader", Class: "loader", State: slot.Inactive, Status: slot.OK, Image: oldImage})
			loader := intent(2, statement.Policy{})
			loader.Artifact.SHA256 = oldImage
			s.accept(loader, campaign.Delivery{})
			s.facts.Bundle.Manifest.Images = []slot.Image{{Class: "loader", Digest: oldImage}}
			s.expectTask(campaign.Satisfy)
			s.Satisfy("loader", s.facts)
		}, owed},
	} {
		t.Run(name, func(t *testing.T) {
			s := soaking(t)
			c.change(s)
			if step := s.next(); (step.Do == campaign.RunConfirmedStage) != (c.want == runs) {
				t.Errorf("the agent's task is %q", step.Do)
			}
			if refusal := s.CheckConfirmedStage(s.facts.Now); (refusal == nil) != (c.want == runs) {
				t.Errorf("a hook runner's refusal is %v", refusal)
			}
			if s.NoteOwedStage(s.facts); (s.OwedStage() != nil) != (c.want == owed) {
				t.Errorf("the status shows %v", s.OwedStage())
			}
		})
	}
}

func TestAStageWithNoEffectsIsNotOwed(t *testing.T) {
	s := soaking(t)
	s.tombstone(2)
	s.facts.Stage.HasEffects = false
	if entries := s.NoteOwedStage(s.facts); len(entries) > 0 || s.OwedStage() != nil {
		t.Errorf("it logs %v and shows %v", entries, s.OwedStage())
	}
}

func TestWithNoAgentTheCallerVouchesForTheSlot(t *testing.T) {
	for name, c := range map[string]struct {
		record campaign.Record
		want   bool
	}{
		"the plan made the ledger":       {campaign.Record{}, true},
		"and pawl status found no order": {campaign.Record{ID: "1", Nonce: "nonce", PastLost: true}, true},
		"pawl init with a trust file":    {campaign.Record{ID: "1", Domain: domain}, true},
		"its record is missing":          {campaign.Record{Domain: domain}, false},
		"its record was recovered":       {campaign.Record{ID: "1", Domain: domain, PastLost: true}, false},
	} {
		if refusal := c.record.CheckConfirmedStage(newStory(t).facts.Now); (refusal == nil) != c.want {
			t.Errorf("%s: the refusal is %v", name, refusal)
		}
	}
}

func TestManyFailuresDoNotPushOutWhatInstalledTheSlot(t *testing.T) {
	s := soaking(t)
	installer := s.BootedAttempt().ID
	other := intent(2, statement.Policy{Attempts: 2 * protocol.MaxAttemptsKept})
	other.Artifact.SHA256 = oldImage
	s.accept(other, campaign.Delivery{})
	s.facts.Bundle.Manifest.Images[0].Digest, s.facts.Completion = oldImage, &campaign.Completion{Error: "no"}
	for i := range protocol.MaxAttemptsKept + 1 {
		s.Dispatch(statement.AttemptID(fmt.Sprint("failure-", i)), s.facts)
		s.expectHold(reason.AwaitingBackoff)
	}
	if got := s.BootedAttempt(); got == nil || got.ID != installer || len(s.Attempts) != protocol.MaxAttemptsKept {
		t.Errorf("%d attempts are kept, and the slot is that of %v", len(s.Attempts), got)
	}
}
