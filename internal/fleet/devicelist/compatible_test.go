package devicelist_test

import (
	"strings"
	"testing"

	"pawl/internal/fleet/devicelist"
)

func TestAListCopiedFromAWebPageNamesItsBoards(t *testing.T) {
	list, err := devicelist.Read(strings.NewReader("```csv\nid,Compatible\ngw-1,Gateway\u00a0Mk 2\n```\n"))
	if err != nil || len(list.Keys()) > 0 || spell(list) != "gw-1 map[]Gateway Mk 2\n" || list.Rows[0].Line != 3 {
		t.Errorf("got %+v, %v", list, err)
	}
}
