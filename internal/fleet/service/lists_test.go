package service_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

// find walks through a list of devices in small pages.
func find(t *testing.T, f *fleettest.Fleet, query fleet.DeviceQuery) (ids []statement.DeviceID) {
	t.Helper()
	for query.Limit = 2; ; {
		page := get(f.Devices.List(t.Context(), admin, query))(t)
		for _, device := range page.Items {
			ids = append(ids, device.ID)
		}
		if query.After = page.Next; page.Next == "" {
			return ids
		}
	}
}

// A campaign picks its devices in SQL, and latecomers in Go.
func TestBothReadingsOfASelectorAgree(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		puppets := append(f.Puppets(7), f.Puppet("Zürich ' OR 1=1 --", map[string]string{"site": `a,"b"|c`, "ring": "canary"}), f.Puppet("bare", nil))
		for _, text := range []string{
			"all", "site=berlin", "SITE == lyon|porto", "site!=lyon", "site=berlin, site=lyon", "ring!=canary, site=porto", `site="a,\"b\"|c"`,
			"version=1.0, id!=bare", "compatible!=gateway", "id=bare|sim-000003", "site=Berlin", "nothing=x",
		} {
			selector := get(rollout.ParseSelector(text))(t)
			var want []statement.DeviceID
			for _, p := range puppets {
				if selector.Matches(&rollout.Device{ID: p.Device, LastReport: rollout.LastReport{Report: &p.Report}}) {
					want = append(want, p.Device)
				}
			}
			slices.Sort(want)
			same(t, text, find(t, f, fleet.DeviceQuery{Selector: text}), want)
			preview := get(f.Campaigns.Preview(t.Context(), admin, fleet.Spec{Name: "p", Bundle: f.Upload("2.0"), Selector: text}))(t)
			same(t, "a preview of "+text, preview.Devices, len(want))
		}
	})
}

func TestASearchTakesItsTextLiterally(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		for _, id := range []statement.DeviceID{"100%", "100x", "a_b", "axb", `c\d`, "ÄB?"} {
			f.Puppet(id, nil)
		}
		for search, want := range map[string][]statement.DeviceID{"0%": {"100%"}, "_": {"a_b"}, `\`: {`c\d`}, "äb?": {"ÄB?"}, "\x00'": nil} {
			same(t, search, find(t, f, fleet.DeviceQuery{Search: search}), want)
		}
	})
}

func TestASearchFindsRareAndCommonPartsOfNewIDs(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		var all []statement.DeviceID
		for _, batch := range []string{"Gw", "aa"} {
			list := "id,ring\n"
			for i := range 520 {
				all = append(all, statement.DeviceID(fmt.Sprint(batch, "-", i)))
				list += fmt.Sprintf("%s-%d,%d\n", batch, i, i%10)
			}
			get(f.Devices.Import(t.Context(), admin, strings.NewReader(list)))(t)
			slices.Sort(all)
			for _, part := range []string{"-", "gW", "A-", "17", "-7", "gw-517", "7\ngw", "none"} {
				want := slices.DeleteFunc(slices.Clone(all), func(id statement.DeviceID) bool {
					return !strings.Contains(strings.ToLower(string(id)), strings.ToLower(part)) || !strings.HasSuffix(string(id), "7")
				})
				if got := find(t, f, fleet.DeviceQuery{Search: part, Selector: "ring=7"}); !slices.Equal(got, want) {
					t.Errorf("a search for %q finds %q, want %q", part, got, want)
				}
			}
		}
	})
}

func TestAnImportIsAllOrNothing(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		f.Puppet("gw-0", map[string]string{"site": "its own word"})
		list := "id,site\n"
		for i := range 1200 {
			list += fmt.Sprintf("gw-%d,berlin\n", i)
		}
		same(t, "a bad last line", fleettest.Refusal(f.Devices.Import(t.Context(), admin, strings.NewReader(list+",lyon\n"))), reason.BadDeviceList)
		same(t, "devices after that", get(f.Overview(t.Context(), admin))(t).Devices, 1)
		same(t, "the import", get(f.Devices.Import(t.Context(), admin, strings.NewReader(list)))(t), fleet.Imported{Added: 1199, Updated: 1, Labels: []string{"site"}})
		same(t, "again", get(f.Devices.Import(t.Context(), admin, strings.NewReader(list)))(t).Unchanged, 1200)
		same(t, "the label that wins", get(f.Devices.Get(t.Context(), admin, "gw-0"))(t).Labels["site"], "berlin")
	})
}

func TestANeedQuotesOnlyTheStartOfALongSelector(t *testing.T) {
	f := fleettest.Start(t, "")
	f.Launch("2.0", fleet.Spec{Selector: "id=" + strings.Repeat("gone|", 999) + "gone"})
	need := get(f.Overview(t.Context(), admin))(t).Needs[0]
	same(t, need.Reason, len(need.Reason) < 300 && strings.Contains(need.Reason, "id=gone|gone"), true)
}
