package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/browser"
	"pawl/test/fleettest"
)

// download returns the file behind the page's link with this text.
func (v visit) download(label string) string {
	v.Helper()
	return browser.Eval[string](v.Tab, `(request => {
		request.open("GET", [...document.links].find(link => link.text === "`+label+`").href, false);
		request.send();
		return request.responseText;
	})(new XMLHttpRequest())`)
}

func (v visit) csvRows() int {
	v.Helper()
	return strings.Count(v.download("Download CSV"), "\n") - 1
}

func needsLeadToTheirPages(v visit) {
	puppets := v.fleet.Puppets(3)
	v.fleet.Import("id\nunheard\n")
	v.open("/")
	v.See("#needs", "Nothing needs you", "not every device is online")
	v.checkLegible("no needs")
	same(v, "something is green while a device is offline", v.has("main .good"), false)

	v.fleet.Launch("2.0", fleet.Spec{Selector: "site=berlin|lyon|porto"})
	for i, p := range told(puppets) {
		p.Reach(protocol.RolledBack, "2.0").Status.Attempts[0].Text = []string{"no carrier", "no carrier", "disk full"}[i]
	}
	told(puppets)
	for i := range 10 {
		v.fleet.Launch("3.0", fleet.Spec{Name: fmt.Sprint("newer-", i), Selector: "site=nowhere"})
	}
	v.fleet.Puppet("gw-1", nil).Doubt("calibrate").Sync()
	v.open("/")
	v.See("#need-count", "12")
	v.See("#needs", "Campaign release-2.0 is halted", "The 6 most urgent of 12")
	v.See("#overview .columns", "release-2.0 halted", "Started just now")
	same(v, "the needs name a command", strings.Contains(v.Text("#needs"), "pawl-fleet"), false)

	v.checkLegible("many needs")

	v.Follow("Open the campaign")
	v.See("#needs", "is halted, with 3 failed")
	v.See("#causes", "2 devices No carrier", "1 device Disk full")
	v.Follow("2 devices")
	v.checkLegible("a halted campaign")
	same(v, "the rows of one cause's file", v.csvRows(), 2)

	v.open("/needs?kind=effect")
	same(v, "the way to the queue", v.has("a.button[href='/queue?question=effect']"), true)
	v.Follow("List 1 device")
	v.See("#matches", "1 device with the need")
	v.See("#devices", "gw-1")
}

func historyAndLog(v visit) {
	p := v.fleet.Puppet("gw-1", map[string]string{"site": "lyon"})
	v.fleet.Puppet("gw-2", nil)
	campaign := v.fleet.Launch("2.0", fleet.Spec{Selector: "site=lyon", Approval: true})
	fleettest.Get(v.fleet.Campaigns.Approve(v.Context(), ada, campaign.Name, fleet.Subset{}))(v)
	p.Sync().Note(reason.Deferred, reason.NotReady.Because("effect join-wifi failed"))
	p.Log.Entries[len(p.Log.Entries)-1].Output = "<b>no carrier</b>"
	p.Reach(protocol.Confirmed, "2.0").Sync()

	v.open("/campaigns/release-2.0")
	v.See(".heading", "approved by ada")
	v.Follow("Its history")
	v.Click("The simulated attempt is confirmed")
	v.See("#history", "1.0 → 2.0", string(campaign.Bundle.SHA256), "CN=SIMULATED signer", "Approved by ada", "site=lyon")
	v.checkLegible("an install in the history")
	same(v, "the rows of the history's file", v.csvRows(), 1)
	v.Fill("Since", "31/01")
	same(v, "a mistyped date", v.Follow("Search"), http.StatusBadRequest)
	same(v, "the campaign after that mistake", v.Value("Campaign"), campaign.Name)

	v.open("/history/ran?device=gw-2&on=2999-01-01")
	v.See("#periods", "gw-2 1.0 may have changed unheard")
	same(v, "the rows of that day's file", v.csvRows(), 1)
	v.open("/audit?actor=ada")
	same(v, "what ada did", v.Text("#audit tbody code"), "campaign.approve")
	v.open("/devices/show?log=on&id=gw-1")
	v.See("#timeline pre", "<b>no carrier</b>")
	v.See("#history", "1.0 → 2.0 confirmed")
	v.checkLegible("a device's log")
}

func webhooks(v visit) {
	var status atomic.Int64
	status.Store(http.StatusGone)
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(int(status.Load())) }))
	defer receiver.Close()
	v.fleet.Puppet("gw-1", nil).Doubt("calibrate").Sync()
	v.open("/webhooks")
	v.Click("New webhook…")
	v.Fill("Name", "pager")
	v.Fill("URL", receiver.URL+"/private")
	v.Follow("Add")
	v.See("#secret", "whsec_")
	v.See("#webhooks", "failing", "answers 410 Gone", "1 event waiting")
	v.checkLegible("a failing webhook")
	v.DisableScripts()
	v.Reload()
	same(v, "the secret after a reload", v.Text("#secret"), "")
	v.Follow("Test")
	v.See(alert, "The test of webhook pager failed", "410 Gone")
	status.Store(http.StatusOK)
	v.Follow("Test")
	v.See(notice, "accepted a test event")

	fleettest.Get(v.fleet.Webhooks.Remove(v.Context(), ada, "pager"))(v)
	fleettest.Get(v.fleet.Webhooks.Add(v.Context(), ada, fleet.WebhookRequest{Name: "pager", URL: receiver.URL}))(v)
	v.Click("Remove…")
	same(v, "removing what a colleague has replaced", v.Follow("Remove"), http.StatusConflict)
	v.Click("Remove…")
	v.Follow("Remove")
	v.See("main", "You removed the webhook pager", "No webhook yet")
}
