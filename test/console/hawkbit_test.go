package console_test

import (
	"net/http"
	"regexp"
	"strings"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/server"
	"pawl/test/browser"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// withHawkbit moves the visit to a new fleet that serves hawkBit clients.
func withHawkbit(play func(visit)) func(visit) {
	return func(v visit) {
		v.fleet = fleettest.StartWith(v.T, server.Options{HawkbitTenant: fleettest.Tenant})
		v.startSession()
		play(v)
	}
}

var agentsWords = regexp.MustCompile(`(?i)slot|agent|\bsign|statement|USB|pawl (doctor|status)|fingerprint|enrolled|own log|effects|'s mark`)

// checkNoAgent looks at the page's dialogs too.
func (v visit) checkNoAgent(name string) {
	v.Helper()
	same(v, "what "+name+" says of an agent", agentsWords.FindString(browser.Eval[string](v.Tab, `document.querySelector("main").textContent`)), "")
	v.checkLegible(name)
}

func hawkbitAdoption(v visit) {
	const token = "5ec2e7aaaaaaaaaaaaaaaaaaaaaaaaa1"
	hasToken := func() bool {
		return strings.Contains(browser.Eval[string](v.Tab, "document.documentElement.outerHTML"), token)
	}
	list := "controllerId;securityToken;version\ngw-1;" + token + ";1.0\ngw-1;" + token + ";1.0\ngw-2;;1.0\n"
	same(v, "an import of tokens", v.previewList("id,token\ngw-1,"+token), http.StatusBadRequest)
	same(v, "its refusal has the token", hasToken(), false)
	v.open("/devices")
	v.Follow("Adopt from hawkBit…")
	v.checkLegible("adopt")
	v.Attach("CSV file", "targets.csv", []byte(list))
	v.Follow("Preview")
	v.See("main", "token=(not shown) version=1.0", "It repeats line 2", "With no target token")
	same(v, "the preview has the token", hasToken(), false)
	v.checkLegible("adopt preview")
	v.Follow("Adopt")
	v.See(notice, "Adopted targets.csv: 2 devices added")
	v.fleet.NewController("gw-1", "TargetToken "+token).Poll()

	v.open("/devices/adopt")
	v.Fill("Controller id", "gw-3")
	v.Fill("Target token", token+"3")
	v.Fill("Attributes", "version=1.0")
	v.Follow("Adopt the device")
	v.See("main", "You adopted gw-3", "Adopted with", "hawkBit, with a target token", "point its hawkBit client at this server")
	v.checkNoAgent("an adopted device")
	v.Click("Revoke credential…")
	v.Follow("Revoke credential")
	same(v, "its poll", v.fleet.NewController("gw-3", "TargetToken "+token+"3").Send(http.MethodGet, "", "").Status, http.StatusUnauthorized)
	v.checkNoAgent("a revoked hawkBit device")

	v.open("/tokens")
	v.Click("New token…")
	v.Fill("Name", "shared")
	v.Fill("Role", "gateway")
	v.Fill("Secret to adopt", token+"4")
	v.Fill("Their labels", "site=lyon")
	v.checkLegible("a new gateway token")
	v.Follow("Create")
	same(v, "the page has the secret", hasToken(), false)
	v.fleet.NewController("gw-4", "GatewayToken "+token+"4").Poll()
	v.Reload()
	v.See("main", "1 registered site=lyon")
}

func hawkbitCountsWritten(v visit) {
	c := v.fleet.Controller("gw-1", "")
	v.fleet.Upload("2.0")
	v.open("/campaigns/new?name=blind&selector=all&waves=100")
	v.Click("Count a hawkBit device")
	v.Follow("Preview")
	v.See("#preview", "Counts written")
	v.checkLegible("a preview that counts written")
	v.Follow("Start the campaign")
	c.Install()
	for _, page := range [][]string{
		{"overview", "/", "counts written"}, {"campaigns", "/campaigns", "counts written"}, {"history", "/history", "written, counted as a success"},
		{"campaign", "/campaigns/blind", "1 of 1 succeeded, or only written"},
	} {
		v.open(page[1])
		v.See("main", page[2])
		v.checkLegible(page[0] + " with written")
	}
	v.See("#members", "with no proof that it boots")
	v.Follow("Start again…")
	same(v, "starting again keeps it", v.has("[name=count_written]:checked"), true)
	v.open("/devices/show?id=gw-1")
	v.See("#desired", "only written, which the campaign counts")
	v.checkNoAgent("a device that is only written")
}

func hawkbitVerdict(v visit) {
	c := v.fleet.Controller("gw-1", "1.0")
	v.fleet.Launch("2.0", fleet.Spec{})
	_, download := c.Offer()
	c.Must(http.MethodGet, download, "")
	v.open("/devices/show?id=gw-1")
	v.See("#desired", "Open action")
	v.checkNoAgent("a hawkBit device at work")
	v.fleet.Skip(time.Hour)
	rigtest.Eventually(v, "the doubt", func() bool {
		c.Poll()
		return len(fleettest.Get(v.fleet.Devices.Get(v.Context(), fleettest.Admin, c.ID))(v).Queue) > 0
	})
	v.Reload()
	v.checkNoAgent("a hawkBit device in doubt")
	v.Follow("Look into it")
	v.checkNoAgent("a question of a hawkBit device")
	v.Click("It does not run the bundle")
	v.Fill("How do you know?", "I looked")
	v.Follow("Save the verdict")
	v.See(notice, "takes effect when gw-1 next polls")
	v.checkNoAgent("the page after its verdict")
	v.open("/devices/show?id=gw-1")
	v.checkNoAgent("a hawkBit device with a verdict")
	c.Poll()
	v.Reload()
	v.checkNoAgent("a hawkBit device that has failed")
	same(v, "a retry is offered", v.Offers("Retry"), true)
}
