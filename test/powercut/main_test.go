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
	printStories()
	for _, what := range slices.Sorted(maps.Keys(tally)) {
		fmt.Printf("%7d  %s\n", tally[what], what)
	}
}
