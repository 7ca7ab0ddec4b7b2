package api_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
)

func TestAReadTokenSeesNoSecretOfAURL(t *testing.T) {
	const address = "https://user:hunter2@cdn.test/2.0.raucb?signature=hunter2"
	f := fleettest.Start(t, "")
	p, sum := f.Puppet("gw-1", nil), digest.Of([]byte("2.0"))
	fleettest.Get(f.Bundles.Register(t.Context(), fleettest.Admin, fleet.RemoteBundle{BundleInfo: fleet.BundleInfo{Version: "2.0", SHA256: sum}, URL: address, Size: 3}))(t)
	fleettest.Get(f.Campaigns.Create(t.Context(), fleettest.Admin, fleet.Spec{Name: "two", Bundle: sum, Selector: "all", Waves: []int{100}}))(t)

	// An agent of the first release passes on what RAUC says.
	quoted := reason.Reason{Code: reason.InstallFailed, Text: "Failed to stream bundle " + address + ": not found"}
	p.Sync().Reach(protocol.Failed, "2.0").Doubt("calibrate").Note(reason.Noted, &quoted)
	p.Status.Attempts[0].Reason, p.Status.Ledger.Attention[0].Reason, p.Status.Hold = quoted, quoted, &quoted.Text
	p.Sync()

	reader := "Bearer " + f.Token("reader", fleet.Read)
	for _, path := range []string{
		"overview", "audit", "queue", "bundles", "bundles/2.0", "devices", "devices/gw-1", "devices/gw-1/timeline", "campaigns", "campaigns/two", "campaigns/two/members",
		"history", "history.csv", "devices.csv", "campaigns/two/members.csv",
	} {
		if got := send(t, f, "GET /api/v1/"+path, reader, ""); got.status != http.StatusOK || strings.Contains(got.body, "hunter2") {
			t.Errorf("%s: %d %s", path, got.status, got.body)
		}
	}
	if got := send(t, f, "GET /api/v1/bundles/2.0", "Bearer "+f.Token("exporter", fleet.Operate), ""); !strings.Contains(got.body, address) {
		t.Errorf("an operator who may export the bundle gets %s", got.body)
	}
}

func TestPassesExpire(t *testing.T) {
	f := fleettest.Start(t, "")
	p, bundle := f.Puppet("gw-1", nil), f.Upload("2.0")
	f.Launch("2.0", fleet.Spec{})
	own := protocol.Credential{Device: p.Device, Secret: protocol.Pass(p.Hash(), bundle)}.Authorization()
	fetch := func(when, pass string, want reason.Code) (timed string) {
		t.Helper()
		got := send(t, f, "GET "+protocol.BundlePath+string(bundle), pass, "")
		if opened := got.status == http.StatusOK; opened != (want == "") || !strings.Contains(got.body, string(want)) {
			t.Errorf("%s: %d %s, want %q", when, got.status, got.body, want)
		}
		return got.header.Get(protocol.PassHeader)
	}

	p.Sync()
	timed := fetch("the device's own pass", own, "")
	if renewed := fetch("a timed pass", timed, ""); renewed != "" {
		t.Error("a timed pass was renewed")
	}
	id, pass, _ := strings.Cut(timed, ".")
	fetch("a timed pass with a later end", id+".1"+pass[1:], reason.NotEnrolled)
	f.Skip(25 * time.Hour)
	fetch("a timed pass after a day", timed, reason.PassExpired)
	timed = fetch("the device's own pass after a day", own, "")

	p.Reach(protocol.Dispatched, "2.0").Sync()
	f.Launch("3.0", fleet.Spec{})
	p.Sync()
	fetch("during an install that was superseded", timed, "")
	p.Status.Attempts[0].State = protocol.Withdrawn
	p.Sync()
	fetch("a timed pass after the install", timed, reason.PassExpired)
	fetch("the device's own pass after the install", own, reason.PassExpired)
	fetch("the device's secret", p.Authorization(), "")

	f.Launch("2.0", fleet.Spec{Name: "again"})
	fetch("once it is offered again, before the device has reported", own, "")
}
