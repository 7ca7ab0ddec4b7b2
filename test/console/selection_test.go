package console_test

import (
	"fmt"
	"net/http"

	"pawl/internal/fleet"
)

func changeASelection(v visit) {
	list := "id,site\n"
	for i := range 1010 {
		list += fmt.Sprintf("gw-%04d,lyon\n", i)
	}
	v.fleet.Import(list)
	v.fleet.Puppet("heard", map[string]string{"site": "lyon"})
	v.DisableScripts()
	v.open("/devices?search=site%3Dlyon&not_seen_for=7d")
	v.See("#matches", "More than 1,000 devices selected by site=lyon, not seen for 7d")
	v.Follow("Count them")
	v.See("#matches", "1,010 devices")
	same(v, "the rows of the file", v.csvRows(), 1010)

	v.Follow("Label or retire…")
	v.fleet.Import("id,site\nlate,lyon\n")
	v.Fill("Set", "ring=old")
	v.Fill("Remove", "site")
	same(v, "a change after another device came", v.Follow("Change the labels of 1,010 devices"), http.StatusConflict)
	v.Follow("Change the labels of 1,011 devices")
	v.See("main", "You changed the labels of 1,011 devices", "No device matches")

	v.open("/devices/change?search=gw-000")
	v.Click("Retire 10 devices…")
	v.Follow("Retire 10 devices")
	v.See(notice, "You retired 10 devices")
	v.open("/devices/change?condition=retired&search=gw-0001")
	v.Click("Bring back 1 device…")
	v.Follow("Bring back 1 device")
	same(v, "devices in service", v.fleetSize(), 1003)
}

func retireADevice(v visit) {
	v.fleet.Puppet("gw-1", nil)
	v.fleet.Launch("2.0", fleet.Spec{})
	v.open("/devices/show?id=gw-1")
	v.Click("Retire…")
	v.Follow("Retire")
	v.See("#why", "The device is retired")
	for _, label := range []string{"Take out", "Retire", "Statements for USB"} {
		same(v, label+" is offered to a retired device", v.Offers(label), false)
	}
	v.checkLegible("a retired device")
	same(v, "a second retirement", v.post(`{do: "retire", `+formToken+`}`), http.StatusConflict)
	v.Click("Bring back…")
	v.Follow("Bring back")
	v.See("#desired", "release-2.0")
}

func filterBecomesACampaign(v visit) {
	v.fleet.Puppets(3)
	v.fleet.Import("id,site\nunheard,lyon\n")
	v.fleet.Upload("2.0")
	v.open("/devices?search=site%3Dlyon&seen_within=1h")
	v.Follow("New campaign for these")
	v.See("#among", "Only those seen within 1h")
	v.Fill("Name", "spring")
	v.Follow("Preview")
	v.See("#preview", "on 1 device", "site=lyon", "Only those seen within 1h")
	v.checkLegible("a preview with a filter")
	v.Follow("Start the campaign")
	v.See("#campaign", "Only those seen within 1h")
	same(v, "the campaign's filter", v.fleet.Show("spring").Spec.Among, "seen_within=1h")
	v.Follow("Start again…")
	v.See("#among", "Only those seen within 1h")
}
