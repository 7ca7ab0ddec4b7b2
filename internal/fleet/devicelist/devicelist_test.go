package devicelist_test

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/text/encoding/unicode"

	"pawl/internal/fleet/devicelist"
	"pawl/internal/wire/reason"
)

const clean = "id,site,hw-rev\ngw-1,Zürich,b\n007,,c\n"

func spell(list devicelist.List) (text string) {
	for _, row := range list.Rows {
		text += fmt.Sprintln(row.ID, row.Labels)
	}
	return text
}

func TestAListReadsAlikeHoweverItWasSaved(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(clean, ",", "\t"))
	for how, file := range map[string]string{
		"clean":                  clean,
		"a BOM and CRLF":         "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR alone":               strings.ReplaceAll(clean, "\n", "\r"),
		"semicolons":             strings.ReplaceAll(clean, ",", ";"),
		"Unicode text":           utf16,
		"a title and empty rows": "sep=,\nDevices, March\n,,\n" + strings.ReplaceAll(clean, "\n", "\n,,\n\n"),
		"other spellings":        "Site, \"Device ID\", HW Rev,\nZürich, gw-1, b,\n , 007 ,\"c\",",
		"joined to itself":       clean + clean,
		"a wrapped heading":      strings.Replace(clean, "hw-rev", "\"HW\nRev\"", 1),
		"joined with its BOM":    strings.Repeat("\uFEFF"+clean, 2),
	} {
		list, err := devicelist.Read(strings.NewReader(file))
		if want := "gw-1 map[hw-rev:b site:Zürich]\n007 map[hw-rev:c]\n"; err != nil || spell(list) != want {
			t.Errorf("%s: got %q (%v)", how, spell(list), err)
		}
	}
}

func TestAMistakeIsNamedWithItsLine(t *testing.T) {
	for file, words := range map[string]string{
		"":                          `no header`,
		"serial,site\n1,x\n":        `"id"`,
		"id,site,Site\n":            "columns 2 and 3",
		"id,version\n":              "reserved",
		"id,site\ngw-1,Z\xfcrich\n": "line 2 is not UTF-8",
		"id,site\n\n,berlin\n":      "line 3",
		"id,site\ngw-1,a,b\n":       "column 3",
		"id,site\ngw-1,a\ngw-1,b\n": "lines 2 and 3",
		"id\n3.56938E+14\n":         "lost digits",
		"id,site\ngw-1,\"a\nb\n":    "line 2",
		"id,a\ngw-1,x\nid,b\n":      "line 3 is another header",
		"id,a\ngw-1,x\na,id\n":      "line 3 is another header",
		"\nid,\"a\nb\"\n,x\n":       "line 4",
		"PK\x03\x04":                "workbook",
		"id\n" + strings.Repeat("\n", devicelist.MaxBytes): "32 MiB",
	} {
		if _, err := devicelist.Read(strings.NewReader(file)); err == nil || !strings.Contains(reason.Of(err).Text, words) {
			t.Errorf("%.40q: got %v, want %q", file, err, words)
		}
	}
}

// A list is refused with a reason, or has the same devices however it is saved again.
func FuzzRead(f *testing.F) {
	f.Add(clean)
	f.Add("title\nDevice;a\n\"x\";\"y\"\"\"\n")
	f.Add("compatible\tid\nboard b\tgw-1\n")
	f.Add("gw-1\ngw-2\n")
	f.Fuzz(func(t *testing.T, file string) {
		ids, idsErr := devicelist.ReadIDs(strings.NewReader(file))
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
			if diff := cmp.Diff(list, again, cmpopts.EquateEmpty(), cmpopts.IgnoreFields(devicelist.Row{}, "Line")); err != nil || diff != "" {
				t.Fatalf("saved as %q: %v\n%s", saved, err, diff)
			}
		}
	})
}

// tableOf saves a list as a German spreadsheet would, with its first column empty.
func tableOf(list devicelist.List) string {
	head := append([]string{"", "id"}, list.Keys...)
	if slices.ContainsFunc(list.Rows, func(row devicelist.Row) bool { return row.Compatible != "" }) {
		head = append(head, "compatible")
	}
	rows := [][]string{head}
	for _, row := range list.Rows {
		cells := []string{"", string(row.ID)}
		for _, key := range list.Keys {
			cells = append(cells, row.Labels[key])
		}
		rows = append(rows, append(cells, row.Compatible))
	}
	var table strings.Builder
	writer := csv.NewWriter(&table)
	writer.Comma, writer.UseCRLF = ';', true
	_ = writer.WriteAll(rows) // A builder takes anything.
	return table.String()
}
