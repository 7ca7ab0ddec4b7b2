package rollout_test

import (
	"regexp"
	"testing"

	"pawl/internal/fleet/rollout"
	"pawl/internal/rauc"
	"pawl/internal/rauc/bundle"
	"pawl/internal/rauc/gate"
	"pawl/internal/wire/slot"
)

func raucAdmits(version, minimum string) bool {
	system := gate.System{Conf: rauc.SystemConf{MinBundleVersion: minimum}}
	return system.Check(&bundle.Manifest{Summary: slot.Manifest{Version: version}}) == nil
}

// severalPluses are where the two differ: RAUC cuts a version at its last plus sign, and the fleet at its first.
var severalPluses = regexp.MustCompile(`(?s)\+.*\+`)

// Versions have one order, in selectors, in downgrades, on a device and for RAUC's min-bundle-version.
func FuzzVersions(f *testing.F) {
	f.Add("2.10", "v2.9.1", "2027.01-rc1")
	f.Add("1.0.0-alpha.1", "1-alpha.beta", "1.0+build-7")
	f.Add("1-2", "1-11", "nightly")
	f.Fuzz(func(t *testing.T, a, b, c string) {
		below := new(rollout.FleetState).IsDowngrade
		down, up := below(a, b), below(b, a)
		if (down && up) || (down && below(b, c) && !below(a, c)) {
			t.Fatal("the order has a circle")
		}
		if slot.Newer(a, b) && !down {
			t.Fatal("a device takes the first for newer, and the fleet does not")
		}
		if !slot.Ordered(b) {
			return
		}
		for order, want := range map[string]bool{">": down, "<": up, ">=": slot.Ordered(a) && !up, "<=": slot.Ordered(a) && !down} {
			if got := (rollout.Term{Key: "version", Order: order, Values: []string{b}}).Admits(a); got != want {
				t.Fatalf("version%s%s admits %s: %t", order, b, a, got)
			}
		}
		raucReadsBoth := raucAdmits(a, "0-0") && raucAdmits(b, "0-0")
		if raucReadsBoth && !severalPluses.MatchString(a) && !severalPluses.MatchString(b) && raucAdmits(b, a) == down {
			t.Fatalf("the fleet takes it for a downgrade: %t; RAUC does not agree", down)
		}
	})
}
