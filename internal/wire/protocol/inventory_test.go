package protocol_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"pawl/internal/wire/protocol"
)

func TestABadLineOfAnInventoryCostsOnlyItself(t *testing.T) {
	want := map[string]string{"modem": "EG25 rev=2"}
	for line, complaint := range map[string]string{
		"": "", "# a comment": "", "sim=": "", "site=south": "", "modem=EG25 rev=2": "",
		"OK": "not KEY=VALUE", "Modem=1": "lower-case", "version=1": "reserved", "=1": "label key", "modem=other": "has a value already",
		"a=\x1b[2J": "control character", "a=\xff": "invalid UTF-8", "a=" + strings.Repeat("x", 256): "255 bytes",
	} {
		got, err := protocol.ParseInventory(" modem = EG25 rev=2\r\n"+line, map[string]string{"site": "north"})
		if !maps.Equal(got, want) || (err == nil) != (complaint == "") || !strings.Contains(fmt.Sprint(err), complaint) {
			t.Errorf("%q: got %v, %v", line, got, err)
		}
	}
}

func TestConfiguredLabelsComeBeforeTheInventory(t *testing.T) {
	printed := "site=south\n"
	for i := range 40 {
		printed += fmt.Sprintf("part%d=1\n", i)
	}
	inventory, err := protocol.ParseInventory(printed, nil)
	labels := protocol.WithInventory(map[string]string{"site": "north", "zone": "1"}, inventory)
	if err == nil || len(labels) != protocol.MaxLabels || labels["site"] != "north" || labels["zone"] != "1" {
		t.Errorf("got %v, %v", labels, err)
	}
}
