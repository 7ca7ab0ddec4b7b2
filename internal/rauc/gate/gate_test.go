package gate_test

import (
	"testing"

	"pawl/internal/rauc"
	"pawl/internal/rauc/bundle"
	"pawl/internal/rauc/gate"
	"pawl/internal/wire/slot"
)

func admits(minimum, version string) bool {
	system := gate.System{Conf: rauc.SystemConf{MinBundleVersion: minimum}}
	return system.Check(&bundle.Manifest{Summary: slot.Manifest{Version: version}}) == nil
}

func TestMinBundleVersion(t *testing.T) {
	ascending := []string{"0.9", "1.0.0-2", "1.0.0-11", "1.0.0-alpha", "1.0.0-alpha.1", "1.0.0-alpha.beta", "1-rc.1", "1+build-7", "1.2", "1.10.0", "2027.01"}
	for i, minimum := range ascending {
		for j, version := range ascending {
			if got := admits(minimum, version); got != (j >= i) {
				t.Errorf("minimum %s, version %s: admitted is %t", minimum, version, got)
			}
		}
	}
	for _, unordered := range []string{"", "v2", "1.2.3.4", "2.0-rc-1"} {
		if admits("0", unordered) || !admits("", unordered) {
			t.Errorf("version %q is to be refused only where there is a minimum", unordered)
		}
	}
}

func TestAMountedSlotMayTakeAnInstallHook(t *testing.T) {
	system := gate.System{Conf: rauc.SystemConf{Slots: []rauc.SlotConf{{Name: "data.0", AllowMounted: true}}}, Mounted: []slot.Name{"data.0"}}
	for hook, admitted := range map[bundle.Hook]bool{bundle.Install: true, bundle.PostInstall: false} {
		manifest := &bundle.Manifest{Images: []bundle.Image{{Image: slot.Image{Class: "data"}, Hooks: []bundle.Hook{hook}}}}
		if err := system.Check(manifest); (err == nil) != admitted {
			t.Errorf("with the hook %s: %v", hook, err)
		}
	}
}
