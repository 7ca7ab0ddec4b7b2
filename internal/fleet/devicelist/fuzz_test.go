package devicelist_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"pawl/internal/fleet/devicelist"
	"pawl/internal/wire/reason"
)

// A list is refused with a reason, or has the same devices however it is saved again.
func FuzzRead(f *testing.F) {
	f.Add(clean)
	f.Add("title\nDevice;a\n\"x\";\"y\"\"\"\n")
	f.Add("compatible\tid\nboard b\tgw-1\n")
	f.Add("gw-1\ngw-2\n")
	f.Add("Report,Device\n\nid,site\n=\"007\",'-1\nTotal,1\nsite;exact id\nlyon;Total\n")
	f.Fuzz(func(t *testing.T, file string) {
		ids, _, idsErr := devicelist.ReadIDList(strings.NewReader(file))
		list, err := devicelist.Read(strings.NewReader(file))
		for _, err := range []error{idsErr, err} {
			if err != nil && !reason.Is(err, reason.BadDeviceList) {
				t.Fatalf("it fails with no reason: %v", err)
			}
		}
		if err != nil {
			return
		}
		for i, row := range list.Rows {
			if row.ID.Check() != nil || len(ids) != len(list.Rows) || ids[i] != row.ID {
				t.Fatalf("the rows are %+v, and the ids %q (%v)", list.Rows, ids, idsErr)
			}
		}
		table := tableOf(list)
		utf16, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(table)
		for _, saved := range []string{table, utf16} {
			again, err := devicelist.Read(strings.NewReader(saved))
			if diff := cmp.Diff(spell(list), spell(again)); err != nil || diff != "" || again.Skipped.Count > 0 {
				t.Fatalf("saved as %q: %v\n%s", saved, err, diff)
			}
		}
	})
}

// tableOf saves a list as a German spreadsheet would, with its first column empty and its text guarded.
func tableOf(list devicelist.List) string {
	guard := func(text string) string { return `="` + strings.ReplaceAll(text, `"`, `""`) + `"` }
	rows := [][]string{append([]string{"", "exact-id", "compatible"}, list.Keys()...)}
	for _, row := range list.Rows {
		labels, compatible := list.Cells(row)
		cells := []string{"", string(row.ID), guard(compatible)}
		for _, key := range list.Keys() {
			cells = append(cells, guard(labels[key]))
		}
		rows = append(rows, cells)
	}
	var table strings.Builder
	writer := csv.NewWriter(&table)
	writer.Comma, writer.UseCRLF = ';', true
	_ = writer.WriteAll(rows) // A builder takes anything.
	return table.String()
}
