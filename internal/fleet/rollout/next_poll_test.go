package rollout_test

import (
	"strings"
	"testing"
	"time"

	"pawl/test/fleettest"
)

const ownInterval = 6 * time.Hour

// timedWorld has two devices that poll every six hours, and a campaign of two waves that takes a first.
func timedWorld(t *testing.T, settings string) *world {
	w := newWorld(t)
	w.steps("bundles 1 2; device a; device b")
	for _, p := range w.devices {
		p.Interval = int(ownInterval.Seconds())
	}
	w.steps("a,b: checks-in")
	w.expectNextPolls("with no campaign", 0, 0)
	w.steps("start two bundle=2 waves=50,100 " + settings + "; a,b: checks-in")
	return w
}

func (w *world) steps(script string) {
	for step := range strings.SplitSeq(script, ";") {
		w.step(strings.Fields(step))
	}
}

func (w *world) nextPoll(id string) time.Duration {
	w.steps(id + ": polls")
	return fleettest.Get(w.Links.Open(w.t.Context(), w.devices[id].Credential))(w.t).NextPoll(w.t.Context())
}

func (w *world) expectNextPolls(when string, a, b time.Duration) {
	w.t.Helper()
	if gotA, gotB := w.nextPoll("a"), w.nextPoll("b"); gotA != a || gotB != b {
		w.t.Errorf("%s, the devices are asked back in %v and %v, want %v and %v", when, gotA, gotB, a, b)
	}
}

func TestARolloutShortensTimedPolls(t *testing.T) {
	w := timedWorld(t, "")
	w.expectNextPolls("at the start", time.Minute, time.Minute)
	w.Skip(40 * time.Minute)
	w.expectNextPolls("after 40 minutes", 10*time.Minute, 10*time.Minute)
	w.steps("a: confirmed")
	w.expectNextPolls("in the second wave", 0, time.Minute)
	w.steps("b: confirmed")
	w.expectNextPolls("at the end", 0, 0)
}

func TestDevicesAreAskedBackForTheEndOfASoak(t *testing.T) {
	w := timedWorld(t, "soak=2h")
	w.expectNextPolls("before the soak", time.Minute, 2*time.Hour)
	w.steps("a: confirmed")
	w.Skip(time.Hour)
	w.expectNextPolls("halfway", 75*time.Minute, 75*time.Minute)
}

func TestACancelOrARestoreEndsShortPolls(t *testing.T) {
	for _, steps := range []string{"cancel two", "backup; restore"} {
		w := timedWorld(t, "")
		w.steps(steps + "; a,b: checks-in")
		w.expectNextPolls("after "+steps, 0, 0)
	}
}

func TestACampaignThatStandsStillCostsFewPolls(t *testing.T) {
	for _, steps := range []string{"a: checks-in", "pause two", "a: rolled-back"} {
		for _, id := range []string{"a", "b"} {
			w, polls := timedWorld(t, ""), 0
			w.steps(steps)
			for pause := w.nextPoll(id); pause > 0; pause = w.nextPoll(id) {
				if polls++; polls > 40 {
					t.Fatalf("after %q, %s is asked back for ever", steps, id)
				}
				w.Skip(pause * 4 / 5) // That is the soonest that an agent comes.
			}
		}
	}
}
