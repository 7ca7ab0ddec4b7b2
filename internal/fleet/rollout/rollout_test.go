package rollout_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

var noon = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)

func plan(t *testing.T, spec rollout.Spec) *rollout.Campaign {
	t.Helper()
	sum := digest.Of([]byte("bundle"))
	spec.Name, spec.Selector, spec.Bundle = "next", "all", string(sum)
	state := rollout.FleetState{
		AuthorityState: rollout.AuthorityState{Trust: statement.Trust{Domain: statement.Domain{Authority: "acme", Epoch: "e1"}}},
		Bundles:        map[digest.SHA256]rollout.Bundle{sum: {Artifact: statement.Artifact{SHA256: sum, Size: 6}}},
	}
	c := fleettest.Get(state.Plan(fleettest.Get(state.Normalise(spec))(t), "admin", noon))(t)
	c.Waves = []rollout.Wave{{OpenedAt: noon}, {}}
	return c
}

func TestWhatTheFirstWaveDecides(t *testing.T) {
	const waits, opens, halts = "running, 1 open", "running, 2 open", "halted, 1 open"
	lenient := rollout.Spec{MaxFailurePercent: 10, QuorumPercent: 80}
	for what, c := range map[string]struct {
		spec   rollout.Spec
		counts rollout.Counts
		want   string
	}{
		"all succeeded":                      {counts: rollout.Counts{rollout.Succeeded: 10}, want: opens},
		"one written and not booted":         {counts: rollout.Counts{rollout.Succeeded: 9, rollout.Written: 1}, want: waits},
		"one cancelled":                      {counts: rollout.Counts{rollout.Succeeded: 9, rollout.Dropped: 1}, want: opens},
		"one failed, before any other ended": {counts: rollout.Counts{rollout.Accepted: 9, rollout.Failed: 1}, want: halts},
		"one silent":                         {counts: rollout.Counts{rollout.Succeeded: 9, rollout.Silent: 1}, want: halts},
		"one in doubt":                       {counts: rollout.Counts{rollout.Succeeded: 9, rollout.InDoubt: 1}, want: halts},
		"failures at the threshold":          {lenient, rollout.Counts{rollout.Succeeded: 9, rollout.Failed: 1}, opens},
		"failures over the threshold":        {lenient, rollout.Counts{rollout.Succeeded: 8, rollout.Failed: 2}, halts},
		"a quorum, with two offline":         {lenient, rollout.Counts{rollout.Succeeded: 8, rollout.Released: 2}, opens},
		"one short of a quorum":              {lenient, rollout.Counts{rollout.Succeeded: 7, rollout.Released: 3}, waits},
		"a quorum, with one in its reboot":   {lenient, rollout.Counts{rollout.Succeeded: 9, rollout.Rebooting: 1}, waits},
		"nothing but tolerated failures":     {rollout.Spec{MaxFailurePercent: 100}, rollout.Counts{rollout.Failed: 10}, waits},
	} {
		campaign := plan(t, c.spec)
		campaign.Step(rollout.Tallies{1: c.counts, 2: {rollout.Pending: 90}}, noon)
		if got := fmt.Sprintf("%s, %d open", campaign.State, campaign.OpenWave()); got != c.want {
			t.Errorf("%s: %s, want %s", what, got, c.want)
		}
	}
}

func TestAResumeForgivesOnlyTheFailuresThatWereSeen(t *testing.T) {
	c, tallies := plan(t, rollout.Spec{}), rollout.Tallies{1: {rollout.Failed: 1, rollout.Accepted: 9}}
	c.Step(tallies, noon)
	if err := c.Resume(nil, tallies); err != nil || c.Step(tallies, noon) || c.State != rollout.Running {
		t.Fatalf("after the resume it is %s (%v)", c.State, err)
	}
	if c.Step(rollout.Tallies{1: {rollout.Failed: 2, rollout.Accepted: 8}}, noon); c.State != rollout.Halted {
		t.Errorf("after another failure it is %s", c.State)
	}
}

func TestWavesAreAShuffleOfAllDevices(t *testing.T) {
	for size := 1; size <= 200; size++ {
		candidates, sizes := make([]rollout.Candidate, size), map[int]int{}
		waves := fleettest.Get(rollout.Deal(rollout.Spec{Name: "next", Waves: []int{1, 10, 100}}, "", candidates, noon))(t)
		for _, c := range candidates {
			sizes[c.Wave]++
		}
		inOrder := size > 100 && slices.IsSortedFunc(candidates, func(a, b rollout.Candidate) int { return a.Wave - b.Wave })
		if sizes[1] != (size+99)/100 || sizes[0] > 0 || len(sizes) != waves || inOrder {
			t.Fatalf("%d devices are dealt into %d waves as %v", size, waves, sizes)
		}
	}
}

// A device that got other bytes for a generation would hold in a conflict, and most tombstones are not stored.
func TestATombstonesBytesNeverChange(t *testing.T) {
	const want = `{"authority":"acme","epoch":"e1","generation":2,"scope":{"devices":["gw-1"]},"action":"none"}`
	if got := rollout.Payload(rollout.Tombstone(statement.Domain{Authority: "acme", Epoch: "e1"}, 2, "gw-1")); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestWhatIsADowngrade(t *testing.T) {
	var state rollout.FleetState
	rising := []string{"1.9", "1.10", "2.0-1", "2.0-rc.2", "2.0-rc.10", "2.0-rc.10.1", "v2", "2.0.1+build"}
	for i, from := range rising {
		for j, to := range rising {
			if got := state.IsDowngrade(from, to); got != (j < i) {
				t.Errorf("%s to %s: %v", from, to, got)
			}
		}
	}
	for _, pair := range [][2]string{{"2.0+b", "2.0+a"}, {"2.0.0", "2"}, {"nightly", "1.0"}, {"2.0", ""}} {
		if state.IsDowngrade(pair[0], pair[1]) {
			t.Errorf("%s to %s is a downgrade", pair[0], pair[1])
		}
	}
}

// A campaign stores its selector as text, which must mean what was typed.
func FuzzSelector(f *testing.F) {
	for _, seed := range []string{"all", "Site = berlin|paris , ring!=canary,", `site="a,b"|"\"", id==x y`, "site=", "version >= 2.1,version<3", `note="a\x2cversion=<2"`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		selector, err := rollout.ParseSelector(text)
		if err != nil {
			if !reason.Is(err, reason.BadRequest) && !reason.Is(err, reason.TooLarge) {
				t.Fatalf("it fails with no reason: %v", err)
			}
			return
		}
		if again, err := rollout.ParseSelector(selector.String()); err != nil || !reflect.DeepEqual(again, selector) {
			t.Fatalf("%q is stored as %s, which reads as %v (%v)", text, selector, again, err)
		}
	})
}
