package console_test

import (
	"net/http"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/browser"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// running enrols a device that has this version from the factory.
func (v visit) running(id statement.DeviceID, version string) *fleettest.Puppet {
	v.Helper()
	p := v.fleet.NewPuppet(id, nil)
	p.Status.Observed.Version, p.Status.Observed.Slots[0].Version = version, version
	rigtest.Must(v, p.Enrol(v.fleet.EnrolmentToken))
	return p.Sync()
}

func startByPreview(v visit) {
	v.fleet.Puppets(4)
	v.running("newer", "3.0")
	v.fleet.Upload("2.0")
	v.fleet.UploadFor("sensor", "2.0")
	v.open("/devices?search=version>2")
	same(v, "devices found by a range", v.rows(), 1)
	v.open("/campaigns/new")
	v.Fill("Name", "spring")
	v.Fill("Devices", "version>=1.0, version<4")
	v.Fill("Canaries", "2")
	v.Click("An operator opens each wave")
	v.Click("Timing and retries")
	v.Fill("Most in flight", "3")
	v.Click("Versions and stepping stones")
	v.Click("Also downgrade devices")
	v.Follow("Preview")
	v.See("#preview", "2.0 for gateway", "2.0 for sensor", "2 canaries", "at most 3 devices")
	v.See("#members", "newer", "downgraded", "sim-000003")
	v.checkLegible("a preview")

	v.running("newest", "3.1")
	same(v, "a start after a further device would be downgraded", v.Follow("Start, and downgrade 1 device"), http.StatusConflict)
	v.See("[role=alert]", "Nothing was done", "now there are 2")
	same(v, "a start that names no preview", v.post(`{do: "create", `+formToken+`}`), http.StatusBadRequest)
	same(v, "campaigns after those", v.campaigns(), 0)
	v.Follow("Start, and downgrade 2 devices")
	spec := v.fleet.Show("spring").Spec
	same(v, "the settings", [4]any{spec.Canaries, spec.ManualAdvance, spec.MaxInFlight, spec.AllowDowngrade}, [4]any{2, true, 3, true})
	v.checkLegible("a campaign for two boards")
}

func staleSteering(v visit) {
	puppets := v.fleet.Puppets(6)
	v.fleet.Launch("2.0", fleet.Spec{Waves: []int{30, 60, 100}})
	first := told(puppets)
	first[0].Reach(protocol.RolledBack, "2.0").Sync()
	v.DisableScripts() // They would bring the page up to date.
	v.open("/campaigns/release-2.0")
	first[1].Reach(protocol.RolledBack, "2.0").Sync()
	v.Click("Resume…")
	same(v, "a resume that saw one failure of two", v.Follow("Resume"), http.StatusConflict)
	v.See("[role=alert]", "Nothing was done", "has 2 failures now, not 1")
	same(v, "the campaign", v.fleet.Show("release-2.0").State, rollout.Halted)
	v.Click("Resume…")
	v.Follow("Resume")

	fleettest.Get(v.fleet.Campaigns.Advance(v.Context(), fleettest.Admin, "release-2.0", fleet.AdvanceRequest{Wave: 3}))(v)
	v.Click("Open wave 3…")
	same(v, "an advance after a colleague's", v.Follow("Open wave 3"), http.StatusConflict)
	v.See("[role=alert]", "Nothing was done", "Wave 3 of campaign release-2.0 was opened at", "UTC by admin")
}

func unheldAgents(v visit) {
	p := v.fleet.Puppet("gw-1", nil)
	p.Holdable = false
	v.fleet.Launch("2.0", fleet.Spec{})
	p.Sync().Reach(protocol.Written, "2.0").Sync()
	v.open("/campaigns/release-2.0")
	v.See("#why", "would not hold 1 device")
	v.Follow("Pause")
	v.See("#why", "cannot be held: 1")
}

func bundleRecall(v visit) {
	p := v.running("gw-1", "2.0")
	v.fleet.Upload("2.0")
	v.open("/bundles")
	v.Follow("Recall…")
	v.Fill("Reason", "<b>it wears out the eMMC</b>")
	v.checkLegible("a bundle's recall")
	browser.Eval[bool](v.Tab, `document.querySelector("[name=reuse_slot]").checked = true`)
	v.Follow("Recall everywhere")
	v.See("#campaign", "<b>it wears out the eMMC</b>", "stranded", "the fleet has no bundle that it ran before", "reused where it holds")
	v.Follow("Queue")
	v.Follow("No way back")
	v.See("main", "set a fallback")

	fallback := v.fleet.Upload("1.5")
	v.open("/campaigns/recall-2.0")
	v.checkLegible("a recall")
	v.Click("Set the fallback…")
	browser.Eval[string](v.Tab, `document.querySelector("[name=fallback]").value = "`+string(fallback)+`"`)
	v.Follow("Set the fallback")
	v.See("#campaign", "1.5 for gateway")
	same(v, "what the device is given", p.Sync().Status.Desired.Artifact.SHA256, fallback)
	v.open("/devices/show?id=gw-1")
	same(v, "a stick's stamp", strings.Contains(v.download("Statements for USB"), protocol.StampFile), true)
	v.open("/campaigns/recall-2.0")
	v.Click("Stop reusing slots…")
	v.Follow("Stop reusing slots")
	v.See("#campaign", "written as usual")
	v.Click("Reuse slots…")
	v.Follow("Reuse slots")
	v.See("#campaign", "reused where it holds")

	v.Follow("Bundles")
	v.See("#bundles", "recalled", "<b>it wears out the eMMC</b>")
	v.checkLegible("a recalled bundle")
	v.Click("Reinstate…")
	v.checkLegible("a reinstatement")
	v.Follow("Reinstate")
	same(v, "the recall", v.fleet.Show("recall-2.0").State, rollout.Cancelled)
	v.open("/campaigns/recall-2.0")
	same(v, "a second reinstatement is offered", v.Offers("Reinstate…"), false)
}

func releaseFromTheQueue(v visit) {
	before, backup := v.fleet, v.TempDir()
	puppets := before.Puppets(3)
	fleettest.Get(datadir.Backup(v.Context(), before.Options.Options, backup))(v)
	before.Launch("2.0", fleet.Spec{})
	into := datadir.Options{Data: v.TempDir()}
	fleettest.Get(datadir.Restore(v.Context(), backup, into, false))(v)
	v.fleet = fleettest.StartWith(v, server.Options{Options: into})
	for _, p := range puppets {
		p.Sync().Reach(protocol.Written, "2.0").Fleet = v.fleet
		p.Sync()
	}
	v.fleet.Root = before.Root
	v.fleet.HandOver()
	for _, p := range puppets {
		p.Sync()
	}

	v.signIn(before.AdminToken)
	v.open("/queue/question?question=release&key=install&id=sim-000000")
	v.See("main", "Waits to be released", "a campaign that a restore has lost")
	v.checkLegible("a question of release")
	v.Follow("Release the device")
	v.open("/queue/question?question=release&key=install&id=sim-000000")
	v.See("#answer", "already released by admin")
	v.open("/queue/question?question=release&key=install&id=sim-000001")
	same(v, "a release of something else", v.post(`{do: "release", shown: "an earlier sentence", `+formToken+`}`), http.StatusConflict)
	v.open("/queue")
	v.Click("Release all…")
	v.Follow("Release all")
	v.See("main", "You released 2 devices", "Nothing waits")
}
