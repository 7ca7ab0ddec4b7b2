package console_test

import (
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/browser"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

var (
	screenshots = flag.String("screenshots", "", "save a picture of every page in this directory")
	crowd       = flag.Int("devices", 10, "how many devices the fleet has whose pages are looked at")
)

func everyPageIsLegible(v visit) {
	v.open("/")
	v.checkLegible("an empty fleet")
	long := strings.Repeat("gateway0123456789", 5)
	puppets := v.fleet.Puppets(*crowd)
	v.fleet.Puppet(statement.DeviceID(long), map[string]string{"site": "Porto"}).Doubt(long).Sync()
	v.fleet.Token(long, fleet.Operate)
	v.fleet.Upload("1.0")
	v.fleet.Launch("1.5-"+long[:40], fleet.Spec{Name: long, Selector: "site=" + long})
	v.fleet.Launch("2.0", fleet.Spec{Selector: "site=berlin|lyon|porto", Waves: []int{10, 60, 100}, MaxFailurePercent: 25})
	everyone := func(act func(i int, p *fleettest.Puppet)) {
		rigtest.Must(v, fleettest.Together(puppets, (*fleettest.Puppet).TrySync))
		busy := slices.DeleteFunc(slices.Clone(puppets), func(p *fleettest.Puppet) bool { return p.Status.Desired == nil || p.Status.Desired.AttemptsLeft == 0 })
		for i, p := range busy {
			act(i, p)
		}
		rigtest.Must(v, fleettest.Together(busy, (*fleettest.Puppet).TrySync))
	}
	everyone(func(_ int, p *fleettest.Puppet) { p.Reach(protocol.Confirmed, "2.0") })
	var failed *fleettest.Puppet
	everyone(func(i int, p *fleettest.Puppet) {
		switch p.Reach([]protocol.AttemptState{protocol.Written, protocol.RolledBack, protocol.Confirmed, protocol.Confirmed, protocol.Confirmed}[i%5], "2.0"); i % 5 {
		case 0:
			p.Doubt("calibrate")
		case 1:
			failed = p
		}
	})

	for name, path := range map[string]string{
		"overview": "/", "devices": "/devices", "device": "/devices/show?id=" + string(failed.Device), "device with a long name": "/devices/show?id=" + long,
		"campaigns": "/campaigns", "campaign": "/campaigns/release-2.0", "campaign with a long name": "/campaigns/" + long,
		"new campaign": "/campaigns/new", "a preview of all": "/campaigns/new?preview=on&name=next&selector=all&bundle=1.0",
		"queue": "/queue", "question": "/queue/question?question=effect&id=" + long + "&key=" + long,
		"needs": "/needs", "filtered devices": "/devices?search=site%3Dlyon&seen_within=1h&sort=newest-contact", "a selection": "/devices/change?search=0",
		"history": "/history", "what ran": "/history/ran?on=" + time.Now().UTC().Format(time.DateOnly),
		"bundles": "/bundles", "authority": "/review", "tokens": "/tokens", "audit": "/audit", "no page": "/nowhere",
	} {
		began := time.Now()
		v.open(path)
		v.Logf("%s loads in %s", name, time.Since(began).Round(time.Millisecond))
		v.checkLegible(name)
	}
}

func offlineDevice(v visit) {
	v.fleet.Skip(-9 * 24 * time.Hour)
	v.fleet.Puppet("gw-1", nil)
	v.fleet.Skip(9 * 24 * time.Hour)
	v.fleet.Launch("2.0", fleet.Spec{})
	v.open("/devices/show?id=gw-1")
	v.See("#why", "The device has been offline for 9 days", "its update to 2.0", "Next: check its power")
	same(v, "something at the top is green", v.has("#why.good, h1 .good"), false)
	v.checkLegible("an offline device")
}

type look struct {
	scheme string
	width  int64
}

// checkLegible looks at the present page in the dark on a phone, and in the light on a laptop. Screenshots are of all four.
func (v visit) checkLegible(name string) {
	v.Helper()
	looks, inks := []look{{"dark", 390}, {"light", 1280}}, map[string]bool{}
	if *screenshots != "" {
		looks = append([]look{{"dark", 1280}, {"light", 390}}, looks...)
	}
	for _, look := range looks {
		v.Prefer(look.scheme)
		v.Resize(look.width, 800)
		for _, fault := range v.Faults() {
			v.Errorf("%s, %s at %dpx: %s", name, look.scheme, look.width, fault)
		}
		inks[browser.Eval[string](v.Tab, "getComputedStyle(document.body).color")] = true
		if *screenshots != "" {
			v.Screenshot(filepath.Join(*screenshots, fmt.Sprintf("%s-%s-%d.png", strings.ReplaceAll(name, " ", "-"), look.scheme, look.width)))
		}
	}
	same(v, "the colours of the text on "+name, len(inks), 2)
}
