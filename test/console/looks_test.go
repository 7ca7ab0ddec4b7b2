package console_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/test/browser"
)

var screenshots = flag.String("screenshots", "", "save a picture of every page in this directory")

func everyPageIsLegible(v visit) {
	v.checkLegible("an empty fleet")
	puppets := v.fleet.Puppets(24)
	v.fleet.Upload("1.0")
	v.fleet.Launch("2.0", fleet.Spec{Waves: []int{10, 50, 100}, MaxFailurePercent: 25})
	for _, p := range told(puppets) {
		p.Reach(protocol.Confirmed, "2.0").Sync()
	}
	second := told(puppets)
	for i, state := range []protocol.AttemptState{protocol.Written, protocol.RolledBack, protocol.Confirmed, protocol.Confirmed, protocol.Confirmed} {
		second[i].Reach(state, "2.0").Sync()
	}
	second[0].Doubt("calibrate").Sync()

	for name, path := range map[string]string{
		"overview": "/", "devices": "/devices", "device": "/devices/show?id=" + string(second[1].Device),
		"campaigns": "/campaigns", "campaign": "/campaigns/release-2.0", "new campaign": "/campaigns/new",
		"queue": "/queue", "bundles": "/bundles", "authority": "/review", "tokens": "/tokens", "audit": "/audit", "no page": "/nowhere",
	} {
		v.open(path)
		v.checkLegible(name)
	}
}

// checkLegible looks at the present page in the dark on a phone, and in the light on a laptop.
func (v visit) checkLegible(name string) {
	v.Helper()
	var inks []string
	for _, look := range []struct {
		scheme string
		width  int64
	}{{"dark", 390}, {"light", 1280}} {
		v.Prefer(look.scheme)
		v.Resize(look.width, 800)
		for _, fault := range v.Faults() {
			v.Errorf("%s, %s at %dpx: %s", name, look.scheme, look.width, fault)
		}
		inks = append(inks, browser.Eval[string](v.Tab, "getComputedStyle(document.body).color"))
		if *screenshots != "" {
			v.Screenshot(filepath.Join(*screenshots, fmt.Sprintf("%s-%s.png", strings.ReplaceAll(name, " ", "-"), look.scheme)))
		}
	}
	same(v, name+" follows the colour scheme", inks[0] != inks[1], true)
}
