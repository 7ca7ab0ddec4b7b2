package rollout_test

import (
	"fmt"
	"reflect"
	"slices"
	"testing"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

var noon = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)

func plan(t *testing.T, spec rollout.Spec) *rollout.Campaign {
	t.Helper()
	spec.Name, spec.Selector, spec.Bundle = "next", "all", digest.Of([]byte("bundle"))
	state := rollout.FleetState{
		AuthorityState: rollout.AuthorityState{Trust: statement.Trust{Domain: statement.Domain{Authority: "acme", Epoch: "e1"}}},
		Bundles:        map[digest.SHA256]rollout.Bundle{spec.Bundle: {Artifact: statement.Artifact{SHA256: spec.Bundle, Size: 6}}},
	}
	spec, err := spec.Normalise()
	if err != nil {
		t.Fatal(err)
	}
	c, err := state.Plan(spec, 2, "admin", noon)
	if err != nil {
		t.Fatal(err)
	}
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
	if err := c.Resume(tallies); err != nil || c.Step(tallies, noon) || c.State != rollout.Running {
		t.Fatalf("after the resume it is %s (%v)", c.State, err)
	}
	if c.Step(rollout.Tallies{1: {rollout.Failed: 2, rollout.Accepted: 8}}, noon); c.State != rollout.Halted {
		t.Errorf("after another failure it is %s", c.State)
	}
}

func TestWavesAreAShuffleOfAllDevices(t *testing.T) {
	var devices []statement.DeviceID
	for size := 1; size <= 200; size++ {
		devices = append(devices, statement.DeviceID(fmt.Sprintf("gw-%03d", size)))
		waves := rollout.AssignWaves(rollout.Spec{Name: "next", Waves: []int{1, 10, 100}}, devices)
		dealt := slices.Concat(waves...)
		if len(waves[0]) != (size+99)/100 || size > 10 && slices.IsSorted(dealt) || !slices.Equal(slices.Sorted(slices.Values(dealt)), devices) {
			t.Fatalf("%d devices are dealt as %v", size, waves)
		}
	}
}

// A device that got other bytes for a generation would hold in a conflict.
func TestAnIntentsBytesNeverChange(t *testing.T) {
	c := plan(t, rollout.Spec{Approval: true, NotBefore: noon, NotAfter: noon.Add(time.Hour), Transition: "spring", FromVersions: []string{"1.9"}})
	for generation, want := range map[statement.Generation]string{
		1: `{"authority":"acme","epoch":"e1","generation":1,"scope":{"devices":["gw-1"]},"action":"install",` +
			`"artifact":{"sha256":"` + string(c.Spec.Bundle) + `","size":6},"transition":"spring",` +
			`"policy":{"attempts":3,"not_before":"2027-01-04T12:00:00Z","not_after":"2027-01-04T13:00:00Z","approval":true,"from_versions":["1.9"]}}`,
		2: `{"authority":"acme","epoch":"e1","generation":2,"scope":{"devices":["gw-1"]},"action":"none"}`,
	} {
		if got := rollout.Payload(c.Intent(statement.Domain{Authority: "acme", Epoch: "e1"}, generation, rollout.Member{Device: "gw-1"})); string(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

// A campaign stores its selector as text, which must mean what was typed.
func FuzzSelector(f *testing.F) {
	for _, seed := range []string{"all", "Site = berlin|paris , ring!=canary,", `site="a,b"|"\"", id==x y`, "site="} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		selector, err := rollout.ParseSelector(text)
		if err != nil {
			return
		}
		if again, err := rollout.ParseSelector(selector.String()); err != nil || !reflect.DeepEqual(again, selector) {
			t.Fatalf("%q is stored as %s, which reads as %v (%v)", text, selector, again, err)
		}
	})
}
