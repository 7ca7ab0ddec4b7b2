package campaign_test

import (
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/slot"
	"pawl/internal/wire/statement"
)

func TestOnlyAStreamThatWasNeverOpenedIsGivenBack(t *testing.T) {
	const noNBD = "Failed mounting bundle: failed to resolve 'nbd' netlink family"
	for name, c := range map[string]struct {
		cached, written bool
		failure         string
		left            int
	}{
		"no NBD":                    {failure: noNBD, left: 1},
		"a cached bundle":           {failure: noNBD, cached: true},
		"a hook that said no":       {failure: "Installation error: Bundle rejected: Hook returned: no"},
		"a slot that has changed":   {failure: noNBD, written: true},
		"RAUC aborted":              {left: 1},
		"RAUC aborted in the write": {written: true},
	} {
		s := newStory(t)
		s.accept(intent(1, statement.Policy{Attempts: 1}), campaign.Delivery{})
		s.facts.Bundle.Streamed = !c.cached
		s.dispatch()
		if c.failure == "" {
			s.facts.Slots.Service = "restarted"
		} else {
			s.facts.Completion = &campaign.Completion{Error: c.failure}
		}
		if c.written {
			s.facts.Slots.Slots[1].Status = slot.Pending
		}
		if s.next(); s.AttemptsLeft() != c.left {
			t.Errorf("%s: %d attempts are left, want %d", name, s.AttemptsLeft(), c.left)
		}
	}
}
