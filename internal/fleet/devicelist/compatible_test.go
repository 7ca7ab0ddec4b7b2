package devicelist_test

import (
	"reflect"
	"strings"
	"testing"

	"pawl/internal/fleet/devicelist"
)

func TestAListCopiedFromAWebPageNamesItsBoards(t *testing.T) {
	list, err := devicelist.Read(strings.NewReader("```csv\nid,Compatible\ngw-1,Gateway\u00a0Mk 2\n```\n"))
	want := []devicelist.Row{{Line: 3, ID: "gw-1", Labels: map[string]string{}, Compatible: "Gateway Mk 2"}}
	if err != nil || len(list.Keys) > 0 || !reflect.DeepEqual(list.Rows, want) {
		t.Errorf("got %+v, %v", list, err)
	}
}
