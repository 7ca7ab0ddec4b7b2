package console_test

import (
	"net/http"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/wire/protocol"
	"pawl/test/browser"
	"pawl/test/fleettest"
)

func (v visit) has(selector string) bool {
	v.Helper()
	return browser.Eval[bool](v.Tab, `!!document.querySelector("`+selector+`")`)
}

func stuckRecall(v visit) {
	p := v.fleet.Puppet("gw-1", nil)
	v.fleet.Launch("2.0", fleet.Spec{})
	p.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	v.open("/campaigns/release-2.0")
	v.Click("Recall…")
	v.Follow("Recall")
	v.See("#why", "with no way back", "gw-1")
	same(v, "the recall is red", v.has("#why.bad") && v.has("h1 .bad"), true)

	v.open("/bundles")
	v.See("#bundles", "recalled Through its campaign, by recall-release-2.0")

	sound := v.fleet.Upload("1.9")
	v.open("/campaigns/new")
	same(v, "the bundle that the form starts with", v.Value("Bundle"), string(sound))
	v.Fill("Name", "again")
	v.Fill("Devices", "all")
	v.Fill("Bundle", "Recalled")
	v.Follow("Preview")
	v.See("#preview", "This bundle was recalled by admin", "Start, and override the recall")
}

func newRootKey(v visit) {
	old := fleettest.SignHandovers(v, fleettest.Get(v.fleet.Authority.DraftHandover(v.Context(), ada, fleet.DraftRequest{}))(v), v.fleet.Root)
	fleettest.Get(v.fleet.Authority.CompleteHandover(v.Context(), ada, old))(v)
	v.open("/review")
	v.Click("Replace the root key too")
	v.Attach("A trust file", "trust.json", fleettest.Get(authority.EncodeTrust(authority.New("acme", authority.NewKey(), authority.NewKey()).Trust))(v))
	v.Follow("Draft a handover")
	v.Follow("Draft again")
	v.See("#sign", "--replace-root-key")
	v.checkLegible("a draft with a new root key")
	v.Attach("The signed handover", "handover.jws", []byte(old.Statements[0]))
	same(v, "the old handover", v.Follow("Complete the handover"), http.StatusConflict)
	v.See(alert, "no key was rotated")
	v.Follow("Keep the present root key")
	same(v, "the command replaces the root key", strings.Contains(v.Text("#sign"), "--replace-root-key"), false)
}

func failedDevicesRetry(v visit) {
	puppets := v.fleet.Puppets(2)
	v.fleet.Launch("2.0", fleet.Spec{})
	for _, p := range told(puppets) {
		p.Reach(protocol.Failed, "2.0").Doubt("calibrate").Sync()
	}
	v.open("/queue/question?id=sim-000000&question=effect&key=calibrate")
	v.Click("It did not happen")
	v.Fill("How do you know?", "I looked")
	v.Follow("Sign the verdict")
	v.See(notice, "until you retry it")
	same(v, "a retry is offered", v.Offers("Retry"), true)
	v.Click("Take out of release-2.0…")
	v.Follow("Take out")
	puppets[0].Sync()
	v.See("#why", "taken out of campaign release-2.0 by admin")
	same(v, "a retry is offered to a device that is taken out", v.Offers("Retry"), false)

	v.open("/devices/show?id=sim-000001")
	v.Click("Revoke credential…")
	v.Follow("Revoke credential")
	same(v, "a retry is offered to a revoked device", v.Offers("Retry"), false)
	v.open("/campaigns/release-2.0")
	same(v, "a retry of those two is offered", v.Offers("Retry"), false)
}

func lastAdminAndReload(v visit) {
	v.open("/tokens")
	same(v, "revoking the only admin token", v.post(`{do: "revoke", subject: "admin", `+formToken+`}`), http.StatusConflict)
	v.See("main", "the only admin token")
	v.DisableScripts()
	v.Click("New token…")
	v.Fill("Name", "night shift")
	v.Follow("Create")
	v.See("#secret", "pawl_")
	same(v, "the status after a reload", v.Reload(), http.StatusOK)
	same(v, "the secret after a reload", v.Text("#secret"), "")
}

func focus(v visit) {
	first, second := v.fleet.Puppet("gw-1", nil), v.fleet.Puppet("gw-2", nil)
	second.Doubt("calibrate").Sync()
	v.open("/queue")
	v.Type("j")
	focused := func() string { return browser.Eval[string](v.Tab, `document.activeElement.href ?? ""`) }
	before := focused()
	first.Doubt("register").Sync()
	v.See("#queue", "register")
	same(v, "the focus after a row came above it", focused(), before)
	second.Status.Ledger.Attention = nil
	second.Sync()
	v.Await("its row to go", `document.querySelectorAll("[data-row]").length === 1`)
	same(v, "the focus after its row has gone", focused(), "")

	v.open("/tokens")
	v.Click("New token…")
	for range 12 {
		v.Type("\t")
		same(v, "the focus is in the dialog", v.has("#create:focus-within"), true)
	}
}
