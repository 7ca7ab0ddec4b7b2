package console_test

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"

	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
)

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
	v.DisableScripts()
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

func importLongList(v visit) {
	v.previewList(randomList(200))
	v.See("#additions", "The first 100 of 200")
	same(v, "the import of another file than was previewed", v.post(`{do: "import", carried: document.querySelector("[name=carried]").value, sha256: "0", `+formToken+`}`), http.StatusBadRequest)
	v.Follow("Import")
	v.See("main", "200 devices added")
}

// randomList does not compress, so that a few rows are too much for any other form.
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
