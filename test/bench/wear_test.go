//go:build bench

package bench_test

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pawl/test/ledgertest"
	"pawl/test/rig/rigtest"
)

// wearPlan has an assignment, which gets the oldest record, and an event for each release.
const wearPlan = `release = %q
[[effect]]
name = "setting"
class = "assign"
on = "post-install"
run = ["sh", "-c", "echo $0 >setting", %[2]q]
query = ["grep", "-sx", %[2]q, "setting"]
absent_exit = [1, 2]
[[effect]]
name = "event"
class = "external"
once_per = "release"
on_unknown = "hold"
on = "post-install"
run = ["echo", "receipt"]
`

// bytesWritten calls the hook, and sums what it writes to its records.
func (d board) bytesWritten(release, setting string) (sum int) {
	write(d.t, d.Path("bundle/effects.toml"), fmt.Sprintf(wearPlan, release, setting))
	trace := d.traceHook("--trace=pwrite64", "--status=successful")
	for _, match := range regexp.MustCompile(`(?m)pwrite64.* = (\d+)$`).FindAllSubmatch(trace, -1) {
		written, err := strconv.Atoi(string(match[1]))
		rigtest.Must(d.t, err)
		sum += written
	}
	return sum
}

func TestBytesWrittenForAChange(t *testing.T) {
	const target = 2
	changes := []struct{ what, release, setting string }{{"a change to the oldest record", "1", "b"}, {"one more effect", "2", "b"}}
	written := map[int][]int{}
	for _, records := range []int{1000, 10_000} {
		d := newDevice(t)
		d.bytesWritten("1", "a")
		ledgertest.Age(t, d.Path("state"), "event", records)
		for _, change := range changes {
			written[records] = append(written[records], d.bytesWritten(change.release, change.setting))
		}
	}
	for i, change := range changes {
		small, large := written[1000][i], written[10_000][i]
		record(t, result{
			"bytes written for " + change.what + ", 10,000 records", fmt.Sprintf("%d KiB, %.2f×", large>>10, float64(large)/float64(small)),
			fmt.Sprintf("%d KiB with 1,000", small>>10), fmt.Sprintf("at most %d×", target), small > 0 && large <= target*small,
		})
	}
}

func TestWritesWhileWaiting(t *testing.T) {
	const warmUp, tries = 3, 20
	d := newBoard(t, `health_interval = "50ms"`)
	write(t, d.Path("stages.toml"), "[[effect]]\nname = 'setting'\nclass = 'assign'\non = 'boot'\n"+
		"run = ['sh', '-c', 'echo try >&2; exit 75']\nquery = ['sh', '-c', 'exit 75']\n")
	d.initialise()
	d.launchAgent()
	tried := func() (tries int, held bool) {
		log, _ := os.ReadFile(d.Path("agent.log"))
		return strings.Count(string(log), "try\n"), strings.Contains(string(log), "awaiting-health")
	}
	// listAfter waits for the hold and for more tries, and lists the state's files with their times.
	listAfter := func(more int) string {
		began, _ := tried()
		rigtest.Eventually(t, "the tries", func() bool {
			tries, held := tried()
			return held && tries >= began+more
		})
		return run(t, d.command("find", "state", "-printf", "%p %i %T@\n"))
	}
	before, after := listAfter(warmUp), listAfter(tries)
	changed := 0
	for line := range strings.Lines(after) {
		if !strings.Contains(before, line) {
			t.Log("written:", line)
			changed++
		}
	}
	record(t, result{fmt.Sprintf("files written in %d tries of a boot assignment that exits 75", tries), fmt.Sprint(changed), "", "0", changed == 0})
}
