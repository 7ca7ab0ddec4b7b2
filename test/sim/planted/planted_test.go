//go:build planted

package planted

import (
	"bufio"
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the first seed")
	share     = flag.Uint64("runs", 20_000, "how many seeds must find nine in ten")
	limit     = flag.Uint64("limit", 0, "if set, how many seeds must find every one")
	keepAt    = flag.String("binary", "", "where to keep the patched simulation, in which PAWL_PLANTED_BUG=NAME turns a bug on")
)

var allBugs = slices.Concat(releasedBugs, otherBugs)

func TestRandomRunsFindPlantedBugs(t *testing.T) {
	binary := cmp.Or(*keepAt, filepath.Join(t.TempDir(), "simulate"))
	if output, err := exec.Command("go", "build", "-overlay", overlay(t), "-o", binary, "pawl/test/sim/simulate").CombinedOutput(); err != nil {
		t.Fatalf("the patched source does not build; bring the bugs up to date: %v\n%s", err, output)
	}
	if huntAll(t, binary, "released", releasedBugs)+huntAll(t, binary, "other", otherBugs) == 0 && *keepAt == "" {
		t.Error("-run matches no bug; give it /GROUP/NAME, or /./NAME")
	}
}

// huntAll returns how many it has hunted.
func huntAll(t *testing.T, binary, group string, bugs []bug) int64 {
	var hunted, found atomic.Int64
	t.Run(group, func(t *testing.T) {
		for _, planted := range bugs {
			t.Run(planted.name, func(t *testing.T) {
				t.Parallel()
				hunted.Add(1)
				switch runs, words := hunt(t, binary, planted); {
				case runs == 0 && *limit != 0:
					t.Errorf("%s did not object in %d runs", planted.caughtBy, *limit)
				case runs == 0:
					fmt.Printf("%-8s %-42s missed\n", group, planted.name)
				default:
					if fmt.Printf("%-8s %-42s %6d runs  %s\n", group, planted.name, runs, words); runs <= *share {
						found.Add(1)
					}
				}
			})
		}
	})
	fmt.Printf("%d runs from seed %d find %d of %d %s bugs\n", *share, *firstSeed, found.Load(), hunted.Load(), group)
	if 10*found.Load() < 9*hunted.Load() {
		t.Errorf("that is less than nine in ten; have test/sim/draw reach further")
	}
	return hunted.Load()
}

// hunt plays seeds until the bug's own checker objects. It returns how many that took, the skipped ones included, or zero.
func hunt(t *testing.T, binary string, planted bug) (runs uint64, words string) {
	only := "-files"
	if planted.needsFleet {
		only = "-fleet"
	}
	simulation := exec.Command(binary, only, "-shrink=false", "-failures=0", fmt.Sprint("-seed=", *firstSeed), fmt.Sprint("-runs=", max(*share, *limit)))
	simulation.Env = append(os.Environ(), "PAWL_PLANTED_BUG="+planted.name, "GOMAXPROCS=1")
	output, err := simulation.StdoutPipe()
	if err == nil {
		err = simulation.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = simulation.Process.Kill(), simulation.Wait() }()
	for lines := bufio.NewScanner(output); lines.Scan(); {
		var seed uint64
		_, words, _ = strings.Cut(lines.Text(), ": ")
		if _, err := fmt.Sscanf(lines.Text(), "seed %d:", &seed); err == nil && strings.HasPrefix(words, string(planted.caughtBy)+": ") {
			return seed - *firstSeed + 1, words
		}
	}
	return 0, ""
}
