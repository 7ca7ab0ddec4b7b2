package devicelist_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"pawl/internal/fleet/devicelist"
	"pawl/internal/wire/reason"
)

const clean = "id,site,hw-rev\ngw-1,Zürich,b\n007,,c\n"

func spell(list devicelist.List) (text string) {
	for _, row := range list.Rows {
		labels, compatible := list.Cells(row)
		text += fmt.Sprintf("%s %v%s\n", row.ID, labels, compatible)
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
		"id,a\ngw-1,x\nb;id\n":      "line 3 is another header",
		"\nid,\"a\nb\"\n,x\n":       "line 4",
		"PK\x03\x04":                "workbook",
		"id\n" + strings.Repeat("\n", devicelist.MaxBytes): "32 MiB",
	} {
		if _, err := devicelist.Read(strings.NewReader(file)); err == nil || !strings.Contains(reason.Of(err).Text, words) {
			t.Errorf("%.40q: got %v, want %q", file, err, words)
		}
	}
}
