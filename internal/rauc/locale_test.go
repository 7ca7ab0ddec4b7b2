package rauc_test

import (
	"testing"

	"pawl/internal/rauc"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// A device's services have no locale, and RAUC 1.8 then prints only ASCII.
func TestAManifestBeyondASCIIIsReadWithNoLocale(t *testing.T) {
	rigtest.Require(t)
	built := rigtest.Build(t, rig.Bundle{Compatible: "gerät", Version: "2.0-β", Images: []rig.Image{{Class: "rootfs", Content: "system"}}})
	t.Setenv("LC_ALL", "C")
	manifest, err := rauc.InspectWithProgram(t.Context(), "rauc", rauc.Source{Location: built.Path})
	if err != nil || manifest.Compatible != "gerät" || manifest.Version != "2.0-β" {
		t.Errorf("got %+v, %v", manifest, err)
	}
}
