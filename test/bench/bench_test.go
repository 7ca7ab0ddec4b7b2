//go:build bench

// Package bench_test measures the programs as they are released. Each test
// takes its baseline in the same run, and fails if it misses its target.
package bench_test

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"text/tabwriter"

	"pawl/test/fleettest"
	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

const (
	checkout = "../.."
	mebibyte = 1 << 20
)

var (
	// pawl is the program under measurement.
	pawl    string
	results []result
)

// result is one row of the final table.
type result struct {
	what, pawl, baseline, target string
	holds                        bool
}

func TestMain(m *testing.M) {
	if os.Getenv(bareVariable) != "" {
		panic(serveBare())
	}
	dir, err := os.MkdirTemp("", "pawl-bench")
	if err != nil {
		panic(err)
	}
	defer os.RemoveAll(dir)
	pawl = filepath.Join(dir, "pawl")
	if output, err := exec.Command(checkout+"/scripts/build", "pawl", pawl).CombinedOutput(); err != nil {
		panic(fmt.Sprintf("building pawl: %v\n%s", err, output))
	}
	fleettest.Main(m)

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\nWith RAUC %s\tPawl\tBaseline\tTarget\t\n", rig.Version())
	for _, row := range results {
		verdict := "holds"
		if !row.holds {
			verdict = "MISSED"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\n", row.what, row.pawl, row.baseline, row.target, verdict)
	}
	_ = table.Flush()
}

func record(t *testing.T, row result) {
	t.Helper()
	if results = append(results, row); !row.holds {
		t.Errorf("%s: %s beside %s misses the target, %s", row.what, row.pawl, row.baseline, row.target)
	}
}

func run(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func write(t *testing.T, path, content string) {
	t.Helper()
	rigtest.Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rigtest.Must(t, os.WriteFile(path, []byte(content), 0o755))
}

func median[T cmp.Ordered](values []T) T { return slices.Sorted(slices.Values(values))[len(values)/2] }

// counter reads one number from a process's file in /proc.
func counter(t *testing.T, pid int, file, name string) (value int64) {
	t.Helper()
	content, err := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
	rigtest.Must(t, err)
	_, after, _ := bytes.Cut(content, []byte("\n"+name+":"))
	_, err = fmt.Sscan(string(after), &value)
	rigtest.Must(t, err)
	return value
}

// memory is a line of /proc/PID/status, in MiB.
func memory(t *testing.T, pid int, name string) float64 {
	t.Helper()
	return float64(counter(t, pid, "status", name)) / 1024
}

func TestSize(t *testing.T) {
	const target = 10.0
	megabytes := func(path string) float64 {
		info, err := os.Stat(path)
		rigtest.Must(t, err)
		return float64(info.Size()) / 1e6
	}
	released, ordinary := megabytes(pawl), megabytes(rigtest.Pawl(t))
	record(t, result{
		"size, stripped", fmt.Sprintf("%.2f MB", released), fmt.Sprintf("%.2f MB without the release's flags", ordinary),
		fmt.Sprintf("at most %.1f MB", target), released <= target,
	})
}

func TestSyncsInOneHookCall(t *testing.T) {
	const effects, perEffect, perCall = 10, 4, 12
	d := newDevice(t)
	plan := ""
	for i := range effects {
		plan += fmt.Sprintf("[[effect]]\nname = 'effect-%d'\nclass = 'external'\nonce_per = 'device'\non_unknown = 'hold'\non = 'post-install'\nrun = ['true']\n", i)
	}
	write(t, d.Path("bundle/effects.toml"), plan)
	syncs := func() int {
		return len(regexp.MustCompile(`(?m)^\d+ +\w*sync\w*\(`).FindAll(d.traceHook("--trace=/sync"), -1))
	}
	first, replay := syncs(), syncs()
	record(t, result{
		fmt.Sprintf("syncs in a hook call with %d effects", effects), fmt.Sprint(first), fmt.Sprintf("%d for two commits of two copies", effects*perEffect),
		fmt.Sprintf("at most %d", effects*perEffect+perCall), effects*perEffect <= first && first <= effects*perEffect+perCall,
	})
	record(t, result{"syncs in its replay", fmt.Sprint(replay), "", fmt.Sprintf("at most %d", perCall), replay <= perCall})
}

func TestLedgerGrowth(t *testing.T) {
	const target = 3
	figures := testing.Benchmark(BenchmarkLedgerGrowth).Extra
	ratio, measured := figures["ratio"]
	record(t, result{
		"one more effect, 1,000 records", fmt.Sprintf("%.1f ms, %.2f×", figures["ms@1000"], ratio), fmt.Sprintf("%.1f ms with 100", figures["ms@100"]),
		fmt.Sprintf("at most %d×", target), measured && ratio <= target,
	})
}
