//go:build bench

// Package data_test measures the IP bytes, both ways, of devices that have nothing to do. Each client has a network
// namespace of its own, with only its server in it. What one exchange and the quiet after it cost is scaled to a day.
package data_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"text/tabwriter"
	"time"

	"pawl/test/rig/rigtest"
)

const (
	checkout = "../../.."
	day      = 24 * time.Hour
)

var results struct {
	sync.Mutex
	rows []string
}

func TestMain(m *testing.M) {
	rigtest.Main(m)
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "\nIP bytes both ways, over TLS\tMeasured\tScaled to a day\tTarget")
	slices.Sort(results.rows)
	fmt.Fprint(table, strings.Join(results.rows, ""))
	_ = table.Flush()
}

// result is one row of the final table. A baseline has no target.
type result struct {
	what, measured, scaled, target string
	holds                          bool
}

func record(t *testing.T, row result) {
	t.Helper()
	switch {
	case row.target == "":
	case row.holds:
		row.target += ": holds"
	default:
		t.Errorf("%s: %s, %s misses the target, %s", row.what, row.measured, row.scaled, row.target)
		row.target += ": MISSED"
	}
	results.Lock()
	defer results.Unlock()
	results.rows = append(results.rows, fmt.Sprintf("%s\t%s\t%s\t%s\n", row.what, row.measured, row.scaled, row.target))
}

// perDay is in MB.
func perDay(bytes int, every time.Duration) float64 {
	return float64(bytes) * day.Seconds() / every.Seconds() / 1e6
}

func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	var complaints strings.Builder
	command.Stderr = &complaints
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", command, err, output, &complaints)
	}
	return string(output)
}

// start takes a command that the test's context kills.
func start(t *testing.T, command *exec.Cmd) {
	var log strings.Builder
	command.Stderr = &log
	rigtest.Must(t, command.Start())
	t.Cleanup(func() {
		if _ = command.Wait(); t.Failed() {
			t.Logf("%s:\n%s", command, &log)
		}
	})
}

func write(t *testing.T, path, content string) string {
	t.Helper()
	rigtest.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rigtest.Must(t, os.WriteFile(path, []byte(content), 0o755))
	return path
}
