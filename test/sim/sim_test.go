package sim_test

import (
	"flag"
	"fmt"
	"go/build"
	"io"
	"log/slog"
	"maps"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pawl/test/sim"
)

var (
	firstSeed    = flag.Uint64("seed", 1, "the first seed")
	runs         = flag.Uint64("runs", 100, "how many seeds to play; a single one tells its story")
	limit        = flag.Duration("limit", 0, "stop after this long, however many seeds are left")
	failures     = flag.Int("failures", 1, "stop after this many failed seeds")
	onlyFleet    = flag.Bool("fleet", false, "skip the seeds whose runs have no fleet")
	onlyRollouts = flag.Bool("rollouts", false, "play only the seeds whose runs are rollouts")
	noRollouts   = flag.Bool("no-rollouts", false, "skip those seeds")
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	// A run leaves nothing behind, so by default the collector would hardly rest.
	debug.SetGCPercent(800)
	m.Run()
}

// play runs one seed, and reports whether it kept every promise.
func play(t *testing.T, seed uint64, tally sim.Tally, trace io.Writer) (kept bool) {
	t.Helper()
	fail := func(cause any) { t.Errorf("seed %d: %v\nreplay it with: make sim SEED=%d RUNS=1", seed, cause, seed) }
	defer func() {
		if cause := recover(); cause != nil {
			fail(cause)
		}
	}()
	violation := sim.Run(seed, tally, trace)
	if violation != nil {
		fail(violation)
	}
	return violation == nil
}

func isSkipped(kind sim.Kind) bool {
	switch kind {
	case sim.Files:
		return *onlyFleet || *onlyRollouts
	case sim.Fleet:
		return *onlyRollouts
	default:
		return *noRollouts
	}
}

func TestSeeds(t *testing.T) {
	var trace io.Writer
	if *runs == 1 {
		trace = os.Stdout
	}
	tally, began, failed, played := sim.Tally{}, time.Now(), 0, uint64(0)
	inTime := func() bool { return *limit == 0 || time.Since(began) < *limit }
	for seed := *firstSeed; played < *runs && failed < *failures && inTime(); seed++ {
		if isSkipped(sim.KindOf(seed)) {
			continue
		}
		if !play(t, seed, tally, trace) {
			failed++
		}
		if played++; played%10_000 == 0 {
			t.Logf("%d runs so far", played)
		}
	}
	var summary strings.Builder
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		fmt.Fprintf(&summary, "\n%10d  %s", tally[what], what)
	}
	cpu := cpuTime().Seconds()
	t.Logf("%d runs from seed %d, %d failed, in %.1f s of CPU: %.0f runs a second%s", played, *firstSeed, failed, cpu, float64(played)/cpu, &summary)
}

// TestRegressions plays the seeds that once failed.
func TestRegressions(t *testing.T) {
	content, err := os.ReadFile("testdata/regressions.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(content)) {
		var seed uint64
		if _, err := fmt.Sscan(line, &seed); err == nil {
			play(t, seed, sim.Tally{}, nil)
		} else if !strings.HasPrefix(line, "#") {
			t.Errorf("%q does not begin with a seed", line)
		}
	}
}

func TestASeedAlwaysTellsTheSameStory(t *testing.T) {
	for seed := range uint64(120) {
		if seed >= 20 && sim.KindOf(seed) == sim.Files {
			continue
		}
		var first, second strings.Builder
		play(t, seed, sim.Tally{}, &first)
		play(t, seed, sim.Tally{}, &second)
		if first.Len() == 0 || first.String() != second.String() {
			t.Fatalf("seed %d told\n%s\nand then\n%s", seed, &first, &second)
		}
	}
}

func TestTheCheckersShareNoCodeWithPawl(t *testing.T) {
	oracle, err := build.ImportDir("oracle", 0)
	if err != nil {
		t.Fatal(err)
	}
	for _, imported := range oracle.Imports {
		if strings.HasPrefix(imported, "pawl/") {
			t.Errorf("package oracle imports %s", imported)
		}
	}
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
