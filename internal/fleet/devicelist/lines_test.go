package devicelist_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"pawl/internal/fleet/devicelist"
)

func TestAListOverALimitIsRefusedBeforeItsRowsAreRead(t *testing.T) {
	for _, c := range []struct {
		file, words string
		mostBytes   uint64
	}{
		{"id\r\ngw-1\r\n" + strings.Repeat("x", 4<<20), "line 3 is longer than the limit of 64 KiB", 1 << 20},
		{"id\n" + strings.Repeat(",", 4<<20) + "gw-1", "line 2 is longer than the limit of 64 KiB", 1 << 20},
		{"id\n,,\n" + strings.Repeat("x\n", devicelist.MaxRows+1), "2000000 rows at line 2000003", 32 << 20},
	} {
		var before, after runtime.MemStats
		file := strings.NewReader(c.file)
		runtime.ReadMemStats(&before)
		_, err := devicelist.Read(file)
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > c.mostBytes || !strings.Contains(fmt.Sprint(err), c.words) || file.Len() > 0 {
			t.Errorf("%.10q: allocated %d bytes, left %d unread, and got %v", c.file, used, file.Len(), err)
		}
	}
}
