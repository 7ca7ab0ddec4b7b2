package console_test

import (
	"net/http"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/browser"
	"pawl/test/fleettest"
)

// ada is a colleague at another console.
var ada = fleet.Operator{Name: "ada", Role: fleet.Admin}

const notice, alert = "main > [role=status]", "main > [role=alert]"

func previewAndBack(v visit) {
	v.fleet.Puppets(2)
	v.fleet.Upload("1.5")
	v.fleet.Upload("3.1.4")
	v.open("/campaigns/new?preview=on&name=spring&selector=all&bundle=3.1.4&soak=1d")
	v.Fill("Bundle", "1.5")
	v.See("#stale", "The form has changed")
	v.Follow("Preview")
	v.See("#preview", "1.5 on 2 devices", "1d later")
	v.Back()
	v.See("#preview", "3.1.4 on 2 devices")
	same(v, "the form's bundle beside that preview", v.Value("Bundle"), "3.1.4")
	v.Resize(390, 700)
	same(v, "the start is on a phone's first screen", browser.Eval[bool](v.Tab, `(scrollTo(0, 0), document.getElementById("create").getBoundingClientRect().bottom < innerHeight)`), true)
	v.Follow("Start the campaign")
	v.See(notice, "installs 3.1.4 on 2 devices")
}

func closedCampaignsLatecomers(v visit) {
	v.fleet.Puppets(3)
	v.fleet.Upload("2.0")
	v.open("/campaigns/new?preview=on&name=spring&selector=all&bundle=2.0&closed=on&canaries=1")
	previewed := v.Text("#members tbody a")
	v.fleet.Puppet("late", nil)
	v.Follow("Start the campaign")
	v.See(notice, "on 3 devices")
	v.Follow("Wave 1")
	same(v, "the canary", v.Text("#members tbody a"), previewed)
	v.open("/devices/show?id=late")
	v.See("#why", "is closed to devices that came after its start", "Next:")
}

func doubleClickOnResume(v visit) {
	puppets := v.fleet.Puppets(3)
	v.fleet.Launch("2.0", fleet.Spec{})
	told(puppets)[0].Reach(protocol.RolledBack, "2.0").Sync()
	v.open("/campaigns/release-2.0")
	v.See("#why", "1 of 3 devices")
	puppets[1].Reach(protocol.RolledBack, "2.0").Sync()
	v.See("#why", "2 of 3 devices")
	v.Click("Resume…")
	v.FollowTwice("Resume")
	v.See(notice, "You resumed release-2.0 despite 2 failed devices")
	puppets[2].Reach(protocol.RolledBack, "2.0").Sync()
	v.See("h1", "halted")
	same(v, "the notice above the halted campaign", v.Text(notice), "")
}

func staleTab(v visit) {
	v.fleet.Puppets(1)
	v.fleet.Launch("2.0", fleet.Spec{Approval: true})
	v.open("/campaigns/release-2.0")
	v.Click("Approve all…") // The page holds still from here on.
	fleettest.Get(v.fleet.Campaigns.Approve(v.Context(), ada, "release-2.0", fleet.Subset{}))(v)
	same(v, "a second approval", v.Follow("Approve all"), http.StatusConflict)
	v.See(alert, "already approved for all its devices by ada", "Nothing was done")
	v.checkLegible("a refusal")

	fleettest.Get(v.fleet.Campaigns.Pause(v.Context(), ada, "release-2.0", fleet.Seen{}))(v)
	v.See("#why", "Paused by ada")
	v.Click("Cancel campaign…")
	fleettest.Get(v.fleet.Campaigns.Resume(v.Context(), ada, "release-2.0", fleet.ResumeRequest{}))(v)
	same(v, "a cancel of what was paused", v.Follow("Cancel campaign"), http.StatusConflict)
	v.See(alert, "resumed by ada")
	same(v, "the status of that page when it is loaded again", v.Reload(), http.StatusOK)

	v.DisableScripts()
	v.Reload()
	fleettest.Get(v.fleet.Campaigns.Cancel(v.Context(), ada, "release-2.0", fleet.Subset{}))(v)
	same(v, "a pause of what is cancelled", v.Follow("Pause"), http.StatusConflict)
	v.See(alert, "was cancelled by ada")
}

func twoAnswers(v visit) {
	p := v.fleet.Puppet("gw-1", nil)
	for _, effect := range []string{"calibrate", "register"} {
		p.Doubt(effect).Sync()
		v.open("/queue/question?id=gw-1&question=effect&key=" + effect)
		v.Click("It happened")
		v.Fill("How do you know?", "I looked")
		ruling := fleet.Ruling{Question: rollout.QuestionEffect, Key: effect, Verdict: statement.Done, Reason: "the log shows it"}
		fleettest.Get(v.fleet.Queue.Resolve(v.Context(), ada, "gw-1", ruling))(v)
		if heard := effect == "register"; heard {
			p.Sync().Status.Ledger.Attention = nil
			p.Sync()
		}
		same(v, "the second verdict on "+effect, v.Follow("Sign the verdict"), http.StatusConflict)
		v.See(alert, "Effect "+effect+" was already ruled done by ada (the log shows it)", "Nothing was done")
	}
	v.See("#answer", "no longer asks")
	v.checkLegible("an answered question")
}
