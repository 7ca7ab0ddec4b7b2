package devicelist_test

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pawl/internal/fleet/devicelist"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// read takes a file with " / " for each line break.
func read(file string) (devicelist.List, error) {
	return devicelist.Read(strings.NewReader(strings.ReplaceAll(file, " / ", "\n")))
}

func TestWhatIsSurelyNoDeviceIsSkippedAndListed(t *testing.T) {
	const head, one, two = "id,site / ", "gw-1,berlin / ", "gw-2,paris / "
	for file, lines := range map[string][]int{
		head + one + two + "Total,2":                                         {4},
		head + one + two + " / GESAMT:,2 Geräte":                             {5},
		head + one + two + "合計,2 / Total (2) / ,Summe,2":                     {4, 5, 6},
		head + one + "berlin Total,1 / " + two + "Grand Total,2":             {3, 5},
		head + one + "Page 1 of 2 / \f" + head + two + ",Seite 2 von 2":      {3, 4, 6},
		"Stock / " + head + one + "Page 1/2 / Stock / " + head + two:         {1, 4, 5, 6},
		"Report,Device /  / " + head + one + two:                             {1},
		"Report,Device / " + head + one + two:                                {1},
		"Device,Report (March) / id;site / gw-1;berlin / gw-2;paris":         {1},
		"Device / site,id / berlin,gw-1 / paris,gw-2":                        {1},
		"Report,Device / " + head + one + "Report,Device / " + head + two:    {1, 4, 5},
		head + one + "id;site / gw-2;paris":                                  {3},
		head + one + `sep=; / "Site";"Device" / "paris";"gw-2"`:              {3, 4},
		head + one + "site,id / paris,gw-2":                                  {3},
		"sep=: / id:site / gw-1:berlin / gw-2:paris":                         {1},
		"| id | site | / |---|---| / | gw-1 | berlin | / | gw-2 | paris |":   {2},
		head + one + "# moved in May / " + two + one:                         {3, 5},
		"id\u200b,\u00a0site / gw\u200b-1\u00a0,ber\u00adlin / \u200e" + two: nil,
		head + `="gw-1",="berlin" / "=""gw-2""",paris,,,`:                    nil,
	} {
		list, err := read(file)
		var skipped []int
		for _, row := range list.Skipped.Rows {
			skipped = append(skipped, row.Line)
		}
		if spell(list) != "gw-1 map[site:berlin]\ngw-2 map[site:paris]\n" || !slices.Equal(skipped, lines) || list.Skipped.Count != len(lines) {
			t.Errorf("%q: got %q, skipping %v (%v)", file, spell(list), list.Skipped, err)
		}
	}
}

func TestARowInDoubtIsRefusedWithItsLine(t *testing.T) {
	const list = "id,site,ports / gw-1,berlin,4 / gw-2,paris,8 / "
	for words, rows := range map[string][]string{
		"a sum":                 {"Kokku,2", "Viso,,12", "Total,berlin,4", "2", "2,Total", "Iš viso,,2"},
		"a footer":              {"Confidential", "Exported by,Bob", "Source:,CMDB", "Lapa 1 no 1", "Printed 2027-01-02,by Bob", "Made by Stock 2.1,internal", "2 rows", "(2 rows)"},
		"has no id":             {",,12", ",berlin"},
		"is a formula":          {"=A2,lyon", "=SUM(B2:B3)"},
		"spreadsheet's error":   {"#N/A", "#REF!,lyon", "#NV,#NV", "#¡VALOR!", "#ЗНАЧ!", "########,lyon", "Err:502", "gw-3,#N/A", "gw-3,lyon,#DIV/0!"},
		"lost digits":           {"1.23E+11,lyon", `"1,23E+11",lyon`, "1e+21,lyon", "1.5E11,lyon", "gw-3,lyon,3.5E+14", "8949020000123450000,lyon"},
		"formatted it":          {"12345.0,lyon", `"1,234,567",lyon`, "1.234.567,lyon"},
		"a date":                {"2-Jan,lyon", "1/2/2027,lyon", "2027-01-02 10:00"},
		"a missing id":          {"NULL,lyon", "n/a,lyon", "-,lyon"},
		"a comment":             {"#gw-3,lyon"},
		"another separator":     {"gw-3;lyon;2", "gw-3\tlyon", `"gw-3,lyon,2"`, "gw-3;Lyon, Rhône;2", "Gerät;Ort"},
		"another header":        {"id,ring", "ring;device", "serial,site,ports"},
		"another order":         {"lyon,gw-3,2"},
		"U+":                    {"gw\u20133,lyon", "gw-\uff13,lyon", "g\u0430te-3,lyon"},
		"quotation mark":        {"'gw-3,lyon", "“gw-3”,lyon"},
		"letter case":           {"GW-1,berlin,4"},
		"a line break":          {`gw-3,"lyon / gw-4,paris"`},
		"does not name":         {"gw-3,lyon,2,more"},
		`site: "berlin" and ""`: {"gw-1,,4"},
		"does not end":          {`gw-3,="a,b"`, `="gw-3","lyon / gw-4,paris"`},
	} {
		for _, row := range rows {
			_, err := read(list + row)
			if !reason.Is(err, reason.BadDeviceList) || !strings.Contains(err.Error(), words) || !strings.Contains(strings.ReplaceAll(err.Error(), "lines 2 and", "line"), "line 4") {
				t.Errorf("%q: got %v, want %q", row, err, words)
			}
		}
	}
	for file, words := range map[string]string{
		"id,site / alpha,berlin / beta,paris / Kokku,2": "line 4",
		"id / gw-1 / gw-2 / Kokku":                      "line 4",
		"id / gw-1 / gw-2 /  / kokku":                   "line 5",
		"id / 1001 / 1002 / 2":                          "line 4",
		"id / 00123 / 123":                              "leading zeros",
		"id / AB-1 / \u0410\u0412-1":                    "look alike",
		"gw-1,berlin / id,site / gw-2,paris":            "line 1 looks like device gw-1",
		"Report,Device / Owner,Bob /  / id,site / a,b":  "lines 1 and 4",
		"Device / March / id / gw-1":                    "line 3 is another header",
		"Report,Device / id,site / alpha,berlin":        "lines 1 and 2 could both be the header",
	} {
		if _, err := read(file); err == nil || !strings.Contains(err.Error(), words) {
			t.Errorf("%q: got %v, want %q", file, err, words)
		}
	}
}

func TestOddDevicesAndLabelsStayAsTheyAre(t *testing.T) {
	for file, want := range map[string]string{
		"id / alpha / beta / gw-1 / lobby":                                       "alpha|beta|gw-1|lobby",
		"id / 1 / 2 / 3 / 0 / 10.100.200.123 / 12e34 / aa:bb:cc:00:11:22":        "1|2|3|0|10.100.200.123|12e34|aa:bb:cc:00:11:22",
		"id / Till 1 / Till 2 / total-3 / #4":                                    "Till 1|Till 2|total-3|#4",
		"id / 8949020000123450000 / 8949020000123450001":                         "8949020000123450000|8949020000123450001",
		"id,a / gw-1,Total / Total Station 5,lyon / lobby,x / gw-2 / gw-3,3":     "gw-1 a:Total|Total Station 5 a:lyon|lobby a:x|gw-2|gw-3 a:3",
		"id,volts / gw-1,2.30E+02":                                               "gw-1 volts:2.30E+02",
		"exact-id / device / Total / id / gw-1 / Total: 3":                       "device|Total|gw-1",
		"id,floor / gw-1,1 / lobby,7 / gw-2,2":                                   "gw-1 floor:1|lobby floor:7|gw-2 floor:2",
		"id,a / alpha,device / gw-1,ID / gw-2,name;id":                           "alpha a:device|gw-1 a:ID|gw-2 a:name;id",
		`id,a / '00123,'007 / '124,'90 / ="00125",'s-Hertogenbosch / g6,7" wide`: `00123 a:007|124 a:'90|00125 a:'s-Hertogenbosch|g6 a:7" wide`,
		"id,a / '=1+1,'+49 / '-2,'@home / g3,''=x / g4,\"'\tx\" / g5,=A1":        "=1+1 a:+49|-2 a:@home|g3 a:''=x|g4 a:x|g5 a:=A1",
		`id,a / g1,="#N/A" / g2,#FF0000 / g3,Zu` + "\u0308rich / g4,می\u200cرود": "g1 a:#N/A|g2 a:#FF0000|g3 a:Zürich|g4 a:می\u200cرود",
		"Exact ID,a / Total,2 / 1.23E+11 / #N/A / gw-1 / GW-1 / device":          "Total a:2|1.23E+11|#N/A|gw-1|GW-1|device",
		"id,a / 007,x / Total,1 / exact-id,a / 7,y":                              "007 a:x|7 a:y",
	} {
		list, err := read(file)
		if got := strings.NewReplacer(" map[]\n", "|", "map[", "", "]\n", "|").Replace(spell(list)); got != want+"|" {
			t.Errorf("%q: got %q (%v)", file, got, err)
		}
	}
}

func TestAnIDThatTheFleetHasIsBeyondSuspicion(t *testing.T) {
	ids := []statement.DeviceID{"gw-1", "Total", "1.23E+11", "gw\u200b-1", "'007", "Exported by"}
	file := "id,site\n"
	for _, id := range ids {
		file += string(id) + ",2\n"
	}
	list, err := devicelist.ReadFor(strings.NewReader(file), func(id statement.DeviceID) bool { return slices.Contains(ids, id) })
	if !slices.EqualFunc(list.Rows, ids, func(row devicelist.Row, id statement.DeviceID) bool { return row.ID == id }) {
		t.Errorf("got %q (%v)", spell(list), err)
	}
}

func TestEmptyCellsTakeNoMemory(t *testing.T) {
	commas := strings.Repeat(",", 4<<20)
	for file, words := range map[string]string{
		commas:                "no header",
		"id\n" + commas:       "<nil>",
		"id\ngw-1" + commas:   "line 2 is longer than the limit of 64 KiB",
		"id\n\"\n\"" + commas: "line 2 has a quote",
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := devicelist.Read(strings.NewReader(file))
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > uint64(10*len(file)) || !strings.Contains(fmt.Sprint(err), words) {
			t.Errorf("%.10q: allocated %d bytes, and got %v", file, used, err)
		}
	}
}
