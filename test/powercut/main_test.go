//go:build powercut

package powercut

import (
	"cmp"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strconv"
	"testing"

	"pawl/test/powercut/disk"
	"pawl/test/rig/rigtest"
)

var (
	// cuts is how many power cuts the random tests make, together.
	cuts = setting("CUTS", 300)
	// seed chooses what they do and where they cut. The kernel's timing it cannot choose.
	seed = setting("CUT_SEED", 1)
)

func setting(variable string, fallback int) int {
	value, err := strconv.Atoi(cmp.Or(os.Getenv(variable), strconv.Itoa(fallback)))
	if err != nil {
		log.Fatalf("%s must be a number: %v", variable, err)
	}
	return value
}

// tally counts what happened, for the summary. Tests run one at a time, because
// the tap has one trigger.
var tally = map[string]int{}

func TestMain(m *testing.M) {
	disk.Isolate()
	rigtest.Main(m)
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		fmt.Printf("%7d  %s\n", tally[what], what)
	}
}

// inLives spends a percentage of the cuts on one new device after another.
func inLives(t *testing.T, percent int, live func(*device)) {
	for life, left := 0, cuts*percent/100; left > 0 && !t.Failed(); life++ {
		t.Run(fmt.Sprintf("seed %d life %d", seed, life), func(t *testing.T) {
			budget := left
			left = 0 // A skip ends the loop.
			d := newDevice(t)
			live(d)
			left = budget - d.cuts
		})
	}
}
