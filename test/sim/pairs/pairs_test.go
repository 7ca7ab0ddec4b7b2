package pairs_test

import (
	"slices"
	"testing"

	"pawl/test/sim/pairs"
)

func TestEventsMeetOnlyWithinOneStint(t *testing.T) {
	var (
		count, total pairs.Count
		stint        pairs.Stint
	)
	happen := func(state pairs.State, events ...string) {
		stint.Enter(state)
		for _, event := range events {
			count.Meet(&stint, event)
		}
	}
	happen("", "kill", "cancel")
	happen(pairs.Written, "cancel", "label", "kill", "kill")
	happen(pairs.Written, "kill", "cancel")
	happen(pairs.Written, "pause")
	happen(pairs.OnTrial, "resume")
	total.Add(&count)
	total.Add(&count)
	for _, state := range pairs.States {
		var want []pairs.Pair
		if state == pairs.Written {
			want = []pairs.Pair{{One: "kill", Two: "cancel", Met: 4}}
		}
		if met := slices.DeleteFunc(total.In(state), func(p pairs.Pair) bool { return p.Met == 0 }); !slices.Equal(met, want) {
			t.Errorf("while %s, these have met: %v", state, met)
		}
	}
}
