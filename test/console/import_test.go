package console_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"pawl/internal/wire/protocol"
	"pawl/test/browser"
	"pawl/test/fleettest"
)

func TestImport(t *testing.T) {
	chromium := browser.Start(t)
	for name, play := range map[string]func(visit){"a preview, and its import": importByPreview, "long lists": importLongLists} {
		t.Run(name, func(t *testing.T) {
			v := visit{t, chromium.NewTab(t), fleettest.Start(t, "")}
			v.signIn(v.fleet.AdminToken)
			v.DisableScripts()
			play(v)
		})
	}
}

func (v visit) previewList(list string) int {
	v.Helper()
	v.open("/devices/import")
	v.Attach("CSV file", "stock.csv", []byte(list))
	return v.Follow("Preview")
}

func (v visit) fleetSize() int {
	v.Helper()
	return fleettest.Get(v.fleet.Overview(v.Context(), fleettest.Admin))(v).Devices
}

func importByPreview(v visit) {
	v.fleet.Import("id,site,ring\ngw-1,berlin,canary\n")
	same(v, "a list with an error", v.previewList("id,site\ngw-2,lyon\n#N/A,paris\n"), http.StatusBadRequest)
	v.See("[role=alert]", "Line 3", "spreadsheet's error")
	v.checkLegible("import refused")

	v.previewList("Stock, March\r\nDevice;Site;Ring\r\ngw-1;paris;\r\n=\"00123\";<b>köln</b>;stable\r\n" + strings.Repeat("long-1", 30) + ";lyon;stable\r\nTotal;3;\r\n")
	v.See("#updates", "gw-1", "site=paris (was berlin)")
	v.See("#additions", "00123", "site=<b>köln</b>")
	v.See("#skipped", "Stock, March", "Total;3;", "It is a sum")
	v.See("#kept", "1 empty cell", "ring=canary", "To remove a label")
	v.checkLegible("import preview")
	same(v, "devices after the preview", v.fleetSize(), 1)

	v.Follow("Import")
	v.See("main", "Imported stock.csv: 2 devices added, 1 updated, 0 unchanged. Skipped 2 rows. 1 empty cell left a label as it was")
	same(v, "devices after the import", v.fleetSize(), 3)
	v.previewList("id\n00123\n")
	v.See("#import", "would change nothing")
}

func importLongLists(v visit) {
	var numbered strings.Builder
	for i := range 100_000 {
		fmt.Fprintf(&numbered, "gw-%06d,site-%d\n", i, i%7)
	}
	v.previewList("id,site\n" + numbered.String())
	v.See("#additions", "The first 100 of 100,000")
	same(v, "whether it has to be chosen again", v.Offers("The same file again"), false)

	random := randomList(200)
	for _, again := range []struct {
		list, says string
		devices    int
	}{{random + "\ngw-200", "not the file that was previewed", 0}, {random, "200 devices added", 200}} {
		v.previewList(random)
		v.Attach("The same file again", "stock.csv", []byte(again.list))
		v.Follow("Import")
		v.See("main", again.says)
		same(v, "devices", v.fleetSize(), again.devices)
	}
}

// randomList does not compress, so that a few rows are too much for a form.
func randomList(devices int) string {
	var list strings.Builder
	list.WriteString("id")
	for i := range protocol.MaxLabels {
		fmt.Fprint(&list, ",key", i)
	}
	value := make([]byte, protocol.MaxLabelValueBytes/2)
	for i := range devices {
		fmt.Fprint(&list, "\ngw-", i)
		for range protocol.MaxLabels {
			rand.Read(value)
			fmt.Fprintf(&list, ",%x", value)
		}
	}
	return list.String()
}
