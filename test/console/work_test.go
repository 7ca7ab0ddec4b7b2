package console_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/browser"
	"pawl/test/fleettest"
)

// told syncs the puppets, and returns those that have an install to do.
func told(puppets []*fleettest.Puppet) []*fleettest.Puppet {
	return slices.DeleteFunc(slices.Clone(puppets), func(p *fleettest.Puppet) bool {
		desired := p.Sync().Status.Desired
		return desired == nil || desired.AttemptsLeft == 0
	})
}

func campaignFromUploadToRecall(v visit) {
	puppets, factory := v.fleet.Puppets(6), v.fleet.Upload("1.0")
	v.open("/bundles")
	v.Click("Upload…")
	v.Fill("Version", "2.0")
	v.Attach("Bundle", "gateway-2.0.raucb", fleettest.BundleFile(fleettest.Compatible, "2.0"))
	v.Click("Upload")
	v.See("#bundles", "gateway-2.0.raucb")

	v.Follow("Roll out")
	v.Fill("Name", "spring")
	v.Fill("Devices", "site=")
	same(v, "the status of a bad selector", v.Follow("Preview"), http.StatusBadRequest)
	same(v, "the name after that mistake", v.Value("Name"), "spring")
	v.Fill("Devices", "site=berlin|lyon")
	v.Fill("Waves", "25, 100")
	v.Follow("Preview")
	v.See("#preview", "4 devices", "1 → 3")
	previewed := v.Text("#preview")
	same(v, "campaigns after a preview", v.campaigns(), 0)
	v.Follow("Start the campaign")

	first := told(puppets)
	same(v, "devices in wave 1", len(first), 1)
	same(v, "the preview named that device first", strings.Contains(previewed, "First to go "+string(first[0].Device)), true)
	first[0].Reach(protocol.Confirmed, "2.0").Sync()
	// The page is not loaded again.
	v.See("#wave-1", "1 of 1 succeeded")
	v.See("#wave-2", "opened")

	v.Follow("Pause")
	same(v, "devices told during a pause", len(told(puppets)), 0)
	v.Click("Recall…")
	v.Follow("Recall")
	v.See("h1", "recall-spring")
	same(v, "devices recalled", len(told(puppets)), 1)
	same(v, "the bundle that it goes back to", first[0].Status.Desired.Artifact.SHA256, factory)
}

func haltAndResume(v visit) {
	puppets := v.fleet.Puppets(4)
	v.fleet.Launch("2.0", fleet.Spec{Waves: []int{50, 100}})
	first := told(puppets)
	first[0].Reach(protocol.RolledBack, "2.0").Sync()
	first[1].Reach(protocol.Confirmed, "2.0").Sync()
	v.open("/")
	v.Follow("release-2.0")
	v.See("#why", "1 of 2 devices in wave 1 failed")
	v.Follow(string(first[0].Device))
	v.See("#why", "the update to 2.0 was rolled back", "Next: retry the device")
	v.See("#desired", "2.0")
	v.See("#observed", "1.0")

	v.Follow("release-2.0")
	v.Click("Resume…")
	v.Follow("Resume")
	v.See("#wave-2", "opened")
	same(v, "devices told after the halt", len(told(puppets)), 2)
}

func verdict(v visit) {
	p := v.fleet.Puppet("gw-1", nil)
	v.open("/queue")
	v.See("#queue", "Nothing waits")
	p.Doubt("calibrate").Sync()
	v.See("#queue", "The reply to calibrate was lost")
	v.Follow("Overview")
	v.See("main", "unsettled", "Effect calibrate may or may not have happened")
	v.Follow("Answer in the queue")
	v.Type("j")
	v.TypeAndLoad("\r")
	v.Click("It did not happen")
	v.Fill("How do you know?", "the valve's log is empty")
	v.Follow("Sign the verdict")

	heard, _ := p.Sync().Told[0].(statement.Resolution)
	same(v, "what the device was told", fmt.Sprint(heard.Key, "/", heard.Verdict, "/", heard.By, "/", heard.Reason), "calibrate/not-done/admin/the valve's log is empty")
}

func restoreReview(v visit) {
	before, backup := v.fleet, v.TempDir()
	p := before.Puppet("gw-1", nil)
	fleettest.Get(datadir.Backup(v.Context(), before.Options.Options, backup))(v)
	before.Launch("2.0", fleet.Spec{})
	epoch, into := p.Sync().Status.Epoch, datadir.Options{Data: v.TempDir()}
	fleettest.Get(datadir.Restore(v.Context(), backup, into, false))(v)
	v.fleet = fleettest.StartWith(v, server.Options{Options: into})
	p.Fleet = v.fleet

	v.signIn(before.AdminToken)
	v.See(".banner", "The fleet is frozen")
	v.Follow("Review what devices hold")
	p.Sync()
	v.See("#holdings", "unknown here")
	v.checkLegible("the restore review")
	v.Follow("Draft a handover")
	draft := fleettest.Get(v.fleet.Authority.Review(v.Context(), fleettest.Admin))(v).Draft
	v.Attach("The signed handover", "handover.jws", []byte(fleettest.SignHandovers(v, *draft, before.Root).Statements[0]+"\r\n"))
	v.Follow("Complete the handover")
	v.See("#handover", "Rotate keys")
	v.Follow("1 device")
	v.See("#matches", "1 device in epoch "+string(epoch))
	same(v, "the device has left its epoch", p.Sync().Status.Epoch != epoch, true)
}

func (v visit) rows() int {
	v.Helper()
	return browser.Eval[int](v.Tab, `document.querySelectorAll("[data-row]").length`)
}

func searchAndPaging(v visit) {
	list := "\ufeffOur gateways\r\n\r\nID;Site\r\n"
	for i := range 70 {
		list += fmt.Sprintf("gw-%02d;%s\r\n", i, []string{"köln", "lyon"}[i%2])
	}
	v.fleet.Import(list)
	v.open("/devices")
	onFirstPage := v.rows()
	v.TypeAndLoad("n")
	same(v, "devices on both pages", onFirstPage+v.rows(), 70)
	v.See("#devices", "gw-69")

	for search, want := range map[string]int{"site=köln": 35, "gw-1": 10, "%": 0} {
		v.Fill("Part of an id", search)
		v.Follow("Search")
		same(v, "devices found by "+search, v.rows(), want)
	}
}

func labelsEditedByTwo(v visit) {
	v.fleet.Puppet("gw-1", nil)
	label := func(set map[string]string, remove ...string) map[string]string {
		return fleettest.Get(v.fleet.Devices.Label(v.Context(), fleettest.Admin, "gw-1", fleet.LabelChange{Set: set, Remove: remove}))(v).AssignedLabels
	}
	label(map[string]string{"ring": "canary", "site": "lyon", "trial": "yes", "rack": "7"})
	v.open("/devices/show?id=gw-1")
	label(map[string]string{"ring": "stable"}, "trial")
	v.See("#device", "ring=stable")
	v.Click("Edit labels…")
	edited := strings.NewReplacer("lyon", "porto", "rack=7", "").Replace(v.Value("One key=value"))
	v.Fill("One key=value", edited+"a mistake")
	same(v, "a mistyped form", v.Follow("Save labels"), http.StatusBadRequest)
	v.Fill("One key=value", edited)
	v.Follow("Save labels")
	same(v, "the labels", fmt.Sprint(label(nil)), "map[ring:stable site:porto]")
}

func campaignStartedAgain(v visit) {
	v.fleet.Puppets(1)
	first := v.fleet.Launch("2.0", fleet.Spec{})
	fleettest.Get(v.fleet.Campaigns.Cancel(v.Context(), fleettest.Admin, first.Name, fleet.Subset{}))(v)
	v.open("/campaigns/new?preview=on&name=release-2.0&bundle=2.0&selector=all&waves=100")
	v.Follow("Start the campaign")
	notice := v.Text("main > [role=status]")
	same(v, "the notice", notice, "Nothing was started: release-2.0 exists already, and is cancelled. admin started it.")
}

func keyboard(v visit) {
	v.fleet.Puppets(3)
	v.open("/")
	v.TypeAndLoad("gd")
	v.Type("/")
	v.TypeAndLoad("sim\r")
	v.Type("jjjk")
	v.TypeAndLoad("\r")
	v.See("h1", "sim-000001")
	v.Type("?")
	v.See("#shortcuts", "Keyboard shortcuts")
}

func withoutScripts(v visit) {
	v.fleet.Puppets(1)
	v.fleet.Launch("2.0", fleet.Spec{})
	v.DisableScripts()
	v.open("/campaigns/release-2.0")
	v.Click("Cancel campaign…")
	v.Follow("Cancel campaign")
	same(v, "the campaign", v.fleet.Show("release-2.0").State, rollout.Cancelled)
}
