package service_test

import (
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
)

func TestADryRunSaysWhatAnImportWillDo(t *testing.T) {
	t.Parallel()
	f, db := hookedFleet(t)
	f.Puppet("gw-2", map[string]string{"site": "its own word"})
	f.Import("id,site,ring\ngw-1,berlin,canary\ngw-3,lyon,\n")
	const list = "id,site,ring,compatible\ngw-1,paris,\ngw-2,porto\ngw-3,lyon,\ngw-4,,stable,sensor\nTotal,4\n"
	want := fleet.Imported{
		Added: 1, Updated: 2, Unchanged: 1, Labels: []string{"site", "ring"},
		Skipped: fleet.Skipped{Count: 1, Rows: []fleet.SkippedRow{{Line: 6, Text: "Total,4", Why: "it is a sum"}}},
		Kept: fleet.KeptLabels{
			Count: 1, Labels: []fleet.KeptLabel{{Line: 2, Device: "gw-1", Key: "ring", Value: "canary"}},
			Next: "pawl-fleet device label ID --remove KEY",
		},
	}
	preview := want
	preview.DryRun = true
	preview.Additions = []fleet.ListedDevice{{Line: 5, ID: "gw-4", Changes: []fleet.ListedChange{{Key: "ring", New: "stable"}, {Key: "compatible", New: "sensor"}}}}
	preview.Updates = []fleet.ListedDevice{
		{Line: 2, ID: "gw-1", Changes: []fleet.ListedChange{{Key: "site", Old: "berlin", New: "paris"}}},
		{Line: 3, ID: "gw-2", Changes: []fleet.ListedChange{{Key: "site", Old: "its own word", New: "porto", Reported: true}}},
	}
	_, before := db.Transactions()
	same(t, "the dry run", get(f.Devices.PreviewImport(t.Context(), admin, strings.NewReader(list)))(t), preview)
	_, after := db.Transactions()
	same(t, "writes", after, before)
	same(t, "the import", f.Import(list), want)

	long := get(f.Devices.PreviewImport(t.Context(), admin, strings.NewReader(listOf(600)+listOf(600))))(t)
	same(t, "a long list's counts", []int{long.Added, long.Skipped.Count}, []int{600, 601})
	same(t, "its samples", []int{len(long.Additions), len(long.Skipped.Rows)}, []int{fleet.MaxImportSample, fleet.MaxImportSample})
}

func TestAnImportAddsNoDeviceThatOnlyLooksLikeAnother(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		f.Import("exact-id\ngw-1\n00123\n456\nkiosk\u200b-1\nTotal\nZ\nä\n")
		for id, words := range map[string]string{"GW-1": "letter case", "123": "leading zeros", `="0456"`: "leading zeros", "kiosk-1": "do not show"} {
			_, err := f.Devices.Import(t.Context(), admin, strings.NewReader("id\ngw-1\n"+id))
			if !reason.Is(err, reason.BadDeviceList) || !strings.HasPrefix(err.Error(), "line 3 ") || !strings.Contains(err.Error(), words) {
				t.Errorf("%q: got %v, want %q", id, err, words)
			}
		}
		same(t, "a twin that is meant", f.Import("exact-id\nGW-1\n").Added, 1)
		same(t, "devices that the fleet has", f.Import("id,floor\ngw\u200b-1,1\nGW-1,1\n'00123,1\nkiosk\u200b-1,1\nTotal,4\n"), fleet.Imported{Updated: 5, Labels: []string{"floor"}})
	})
}
