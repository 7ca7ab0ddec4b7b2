package campaign_test

import (
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

func TestWhoMayRunTheConfirmedStage(t *testing.T) {
	const installed statement.AttemptID = "installed"
	supersede := func(s *story) {
		tombstone := statement.Intent{Domain: domain, Generation: 2, Scope: statement.Scope{All: true}, Action: statement.None}
		s.accept(tombstone, campaign.Delivery{})
	}
	for name, c := range map[string]struct {
		change func(*story)
		agent  campaign.Task
		// The refusals of a runner that is told the attempt, and of one that is not.
		named, byHand reason.Code
	}{
		"wanted":     {change: func(*story) {}, agent: campaign.RunConfirmedStage},
		"superseded": {change: supersede, agent: campaign.SkipConfirmedStage, named: reason.EffectSuperseded, byHand: reason.EffectSuperseded},
		"attempt no longer on record": {
			change: func(s *story) { s.Attempts, s.facts.Bundle = nil, campaign.Bundle{} },
			agent:  campaign.SkipConfirmedStage, named: reason.EffectSuperseded,
		},
		"record recovered": {
			change: func(s *story) {
				supersede(s)
				s.Attempts, s.PendingConfirmedStage().Attempt, s.Desired.Reconciled = nil, "", true
			},
			agent: campaign.SkipConfirmedStage, named: reason.EffectSuperseded,
		},
		"another attempt active": {
			change: func(s *story) {
				s.Attempts = append(s.Attempts, campaign.Attempt{ID: "next", IntentID: s.Desired.IntentID, State: protocol.Unknown})
			},
			byHand: reason.CheckRefused,
		},
		"conflict": {change: func(s *story) { s.Desired.ConflictingDigest = oldImage }},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			s.accept(intent(1, statement.Policy{}), campaign.Delivery{})
			s.Satisfy(installed, s.facts)
			c.change(s)
			if step := s.next(); step.Do != c.agent {
				t.Errorf("the agent's task is %q, want %q", step.Do, c.agent)
			}
			for attempt, want := range map[statement.AttemptID]reason.Code{installed: c.named, "": c.byHand} {
				var got reason.Code
				if _, refusal := s.AdmitConfirmedStage(attempt); refusal != nil {
					got = refusal.Code
				}
				if got != want {
					t.Errorf("the refusal for attempt %q is %q, want %q", attempt, got, want)
				}
			}
		})
	}
}
