package campaign_test

import (
	"math/rand/v2"
	"testing"

	"pawl/internal/device/campaign"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// However intents are delayed and repeated, the device ends at the highest, and
// is held exactly if two different ones carry that number.
func TestAnyOrderEndsAtTheHighest(t *testing.T) {
	for seed := range uint64(100) {
		random, s := rand.New(rand.NewPCG(seed, 0)), newStory(t)
		var (
			highest      statement.Intent
			contradicted bool
		)
		for range 12 {
			said := intent(1+statement.Generation(random.IntN(5)), statement.Policy{Attempts: 1 + random.IntN(2)})
			want := reason.Superseded
			switch {
			case said.Generation > highest.Generation:
				want, highest, contradicted = reason.Accepted, said, false
			case said.Generation < highest.Generation:
			case said.Policy.Attempts == highest.Policy.Attempts:
				want = reason.Duplicate
			default:
				want, contradicted = reason.Conflict, true
			}
			got := s.accept(said, campaign.Delivery{})
			dispatches := s.next().Do == campaign.Dispatch
			if got != want || s.Mark() != highest.Generation || s.Desired.Policy.Attempts != highest.Policy.Attempts || dispatches == contradicted {
				t.Fatalf("seed %d: generation %d is %s, want %s; the mark is %d, and it dispatches: %t", seed, said.Generation, got, want, s.Mark(), dispatches)
			}
		}
	}
}

func TestReconciliationNeverLowersAKnownMark(t *testing.T) {
	s := newStory(t)
	s.accept(intent(44, statement.Policy{}), campaign.Delivery{})
	s.StartReconciling("nonce", "a test")
	s.expectHold(reason.Reconciling)
	if _, err := s.Recover(7); err != nil || s.Mark() != 44 || s.MayDispatch() {
		t.Errorf("the mark is %d and it may dispatch: %t, with error %v", s.Mark(), s.MayDispatch(), err)
	}
}
