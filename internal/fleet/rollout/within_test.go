package rollout_test

import (
	"maps"
	"testing"

	"pawl/internal/fleet/rollout"
	"pawl/test/fleettest"
)

// Covers and Narrow reason about terms. Matches, on every device that these selectors can tell apart, is the judge.
func TestAScopeCoversAndNarrowsAsDevicesMatch(t *testing.T) {
	var devices []*rollout.Device
	for _, site := range []string{"", "lab", "test", "plant"} {
		for _, rack := range []string{"", "1"} {
			d := rollout.NewDevice("gw-1")
			d.AssignedLabels = map[string]string{"site": site, "rack": rack}
			maps.DeleteFunc(d.AssignedLabels, func(_, value string) bool { return value == "" })
			devices = append(devices, d)
		}
	}
	texts := []string{"all", "site=lab", "site=lab|test", "site=plant", "site!=plant", "site!=plant|test", "site!=lab", "rack=1", "site=lab, rack=1", "site=lab, rack!=1"}
	for _, scopeText := range texts {
		for _, askedText := range texts {
			scope, asked := fleettest.Get(rollout.ParseScope(scopeText))(t), fleettest.Get(rollout.ParseSelector(askedText))(t)
			narrowed, refusal := scope.Narrow(asked)
			covers, overlaps := true, false
			for _, d := range devices {
				both := scope.Matches(d) && asked.Matches(d)
				covers, overlaps = covers && both == asked.Matches(d), overlaps || both
				if refusal == nil && narrowed.Matches(d) != both {
					t.Errorf("%s narrows %s to %s, which is wrong for %v", scope, asked, narrowed, d.AssignedLabels)
				}
			}
			if scope.Covers(asked) != covers || (refusal == nil) != overlaps {
				t.Errorf("%s and %s: covers is %t, and the refusal %v", scope, asked, scope.Covers(asked), refusal)
			}
		}
	}
}
