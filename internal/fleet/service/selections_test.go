package service_test

import (
	"fmt"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

func TestAListSaysHowManyMatchAndAChangeTakesThemAll(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f, list := fleettest.Start(t, database), "id,site\n"
		for i := range 1300 {
			list += fmt.Sprintf("gw-%04d,%s\n", i, map[bool]string{true: "Porto", false: "lyon"}[i < 1100])
		}
		f.Import(list)
		count := func(query fleet.DeviceQuery) string {
			page := get(f.Devices.List(t.Context(), admin, query))(t)
			return fmt.Sprint(*page.Total, " ", page.AtLeast)
		}
		misspelt := fleet.DeviceQuery{Selector: "site=Porto"}
		same(t, "all", count(fleet.DeviceQuery{}), "1300 false")
		same(t, "a few", count(fleet.DeviceQuery{Selector: "site=lyon"}), "200 false")
		same(t, "many", count(misspelt), "1000 true")
		same(t, "many, counted", count(fleet.DeviceQuery{Selector: "site=Porto", Count: true}), "1100 false")

		change := fleet.DeviceChange{Among: misspelt.Among(), LabelChange: fleet.LabelChange{Set: map[string]string{"site": "porto"}}}
		same(t, "with no count", fleettest.Refusal(f.Devices.Change(t.Context(), admin, change)), reason.BadRequest)
		change.Count = new(1000)
		same(t, "with another count", fleettest.Refusal(f.Devices.Change(t.Context(), admin, change)), reason.Stale)
		change.Count = new(1100)
		same(t, "the change", get(f.Devices.Change(t.Context(), admin, change))(t), fleet.Changed{Changed: 1100})
		same(t, "left misspelt", count(misspelt), "0 false")
		same(t, "one device's audit entries", len(get(f.Audit(t.Context(), admin, fleet.AuditQuery{Device: "gw-1099", Actor: "ADMIN"}))(t).Items), 1)

		for what, change := range map[string]fleet.DeviceChange{
			"an unknown id":     {Devices: []statement.DeviceID{"gw-0001", "typo"}},
			"an unknown filter": {Among: "selektor=site%3Dlyon", Count: new(1300)},
			"no device":         {},
		} {
			change.Retired = new(true)
			if _, err := f.Devices.Change(t.Context(), admin, change); err == nil || count(fleet.DeviceQuery{}) != "1300 false" {
				t.Errorf("retiring with %s: %v", what, err)
			}
		}
	})
}

func TestPagesByLastContactAndOfTheHistoryMissNothing(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		f.Import("id\nnever-1\nnever-2\n")
		f.Launch("2.0", fleet.Spec{})
		for _, id := range []statement.DeviceID{"c", "a", "b"} {
			f.Skip(time.Second)
			f.Puppet(id, nil).Sync().Reach(protocol.Confirmed, "2.0").Sync()
		}
		for order, want := range map[fleet.DeviceOrder]string{fleet.OldestContact: "never-1 never-2 c a b ", fleet.NewestContact: "b a c never-2 never-1 "} {
			got := ""
			for page := (fleet.Page[fleet.Device]{}); got == "" || page.Next != ""; got += string(page.Items[0].ID) + " " {
				page = get(f.Devices.List(t.Context(), admin, fleet.DeviceQuery{Sort: order, Paging: fleet.Paging{After: page.Next, Limit: 1}}))(t)
			}
			same(t, string(order), got, want)
		}
		got := ""
		for page := (fleet.Page[fleet.Install]{}); got == "" || page.Next != ""; got += string(page.Items[0].Device) {
			page = get(f.History.List(t.Context(), admin, fleet.HistoryQuery{Paging: fleet.Paging{After: page.Next, Limit: 1}}))(t)
		}
		same(t, "the history", got, "bac")
		for since, want := range map[string]reason.Code{"2020-01-31": fleettest.Accepted, "2020-01-31 08:00": fleettest.Accepted, "3650d": fleettest.Accepted, "01/02/2020": reason.BadRequest} {
			page, err := f.History.List(t.Context(), admin, fleet.HistoryQuery{Since: since})
			if fleettest.Refusal(page, err) != want || err == nil && len(page.Items) != 3 {
				t.Errorf("since %s: %d rows, %v", since, len(page.Items), err)
			}
		}
	})
}
