package devicelist_test

import (
	"fmt"
	"strings"
	"testing"

	"pawl/internal/fleet/devicelist"
)

func TestReadIDList(t *testing.T) {
	for file, want := range map[string]string{
		"gw-1\ngw-2\n":                          "[gw-1 gw-2]",
		"\uFEFF gw-1 \r\n\r\n\"gw-2\",\r\ngw-1": "[gw-1 gw-2]",
		"Sold in May\nVersion;Device ID;Prix (€)\n1;gw-1;\n2;gw-2;9": "[gw-1 gw-2]",
		"id,note\ngw-1,a\ngw-1,b\n":                                  "[gw-1]",
		"":                                                           "names no device",
		"id,site\ngw-1,lyon\nTotal,1\n":                              "[gw-1]",
		"Serial\ngw-1\ngw-2\n":                                       `line 1 has the id "Serial"`,
		"gw-1\n#N/A\n":                                               "line 2",
		"gw-1\nGW-1\n":                                               "only in letter case",
		"gw\u200b-1\n=\"007\"\n'008\n":                               "[gw-1 007 008]",
		"gw-1\nid\ngw-2\n":                                           "line 1 looks like device gw-1",
		"exact-id\nTotal\n":                                          "[Total]",
		"id\n":                                                       "names no device",
		"gw-1,gw-2\n":                                                "line 1 is more than an id",
		"serial;site\ngw-1;lyon\n":                                   "line 1 is more than an id",
		"gw-1\n#gw-2\n":                                              "line 2 is more than an id",
		"gw-1 gw-2\n":                                                "line 1 is more than an id",
		"gw-1\n3.5E+14\n":                                            "has lost digits",
		"id,device\n1,gw-1\n":                                        "columns 1 and 2 both stand for id",
	} {
		ids, _, err := devicelist.ReadIDList(strings.NewReader(file))
		got := fmt.Sprint(ids)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%q gives %s, want %s", file, got, want)
		}
	}
}

func TestAListOfIDsNamesWhatItSkips(t *testing.T) {
	ids, skipped, err := devicelist.ReadIDList(strings.NewReader("gw-1\ngw-2\nTotal: 2\n"))
	if got := fmt.Sprint(ids, skipped, err); got != "[gw-1 gw-2] {1 [{3 Total: 2 it is a sum}]} <nil>" {
		t.Error(got)
	}
}
