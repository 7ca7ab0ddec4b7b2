//go:build model

package model_test

import (
	"flag"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"pawl/test/fleettest"
)

var showPaths = flag.Bool("paths", false, "show where the code leaves the path of each weakened model")

// property is the model's variable that is set when the property is broken.
type property string

const (
	staleInstall        property = "stale_install"
	recalledBundleGiven property = "recalled_bundle_given"
	twoPayloads         property = "two_payloads"
	unwantedStage       property = "unwanted_stage"
)

// weakening is a switch that takes a rule out of the model, with a property that rests on the rule.
type weakening struct {
	name   string
	breaks property
	within bounds
}

var weakenings = []weakening{
	{"NO_MARK", staleInstall, bounds{campaigns: 1, steers: 1}},
	{"NO_FENCE", staleInstall, bounds{campaigns: 1, steers: 1}},
	{"NO_EPOCH_CHECK", staleInstall, bounds{campaigns: 1, handovers: 1}},
	{"NO_WITHDRAWAL", staleInstall, bounds{campaigns: 1, steers: 1}},
	{"NO_CONFLICT_HOLD", staleInstall, bounds{campaigns: 2, restores: 1}},
	{"NO_DISPATCH_HOLD", staleInstall, bounds{campaigns: 1, steers: 1}},
	{"NO_HOLD_IN_PAUSE", staleInstall, bounds{campaigns: 1, steers: 1}},
	{"NO_TOMBSTONE", staleInstall, bounds{campaigns: 1, steers: 1}},

	{"NO_RECALL_CHECK", recalledBundleGiven, bounds{campaigns: 3, steers: 1}},

	{"NO_USED_UP_NUMBERS", twoPayloads, bounds{campaigns: 2, steers: 1}},
	{"NO_RESERVED_TOMBSTONE", twoPayloads, bounds{campaigns: 2, steers: 1}},
	{"NO_FREEZE_AT_RESTORE", twoPayloads, bounds{campaigns: 2, restores: 1}},
	{"NO_FREEZE_BY_PROOF", twoPayloads, bounds{campaigns: 2, steers: 1, restores: 1}},

	{"NO_EVIDENCE", unwantedStage, bounds{campaigns: 1, steers: 1}},
	{"NO_STAGE_HOLD", unwantedStage, bounds{campaigns: 1, steers: 1}},
	{"NO_TOMBSTONE", unwantedStage, bounds{campaigns: 1, steers: 1}},
	{"NO_HOLD_FOR_ATTEMPT", unwantedStage, bounds{campaigns: 2, steers: 2}},
	{"NO_STOP_FOR_RECALL", unwantedStage, bounds{campaigns: 3, steers: 1}},
}

// The search looks for the one property alone. Its path is one that Pawl must not take, so a replay that follows it is blind.
func TestEachRuleIsNeededAndTheCodeKeepsIt(t *testing.T) {
	for _, w := range weakenings {
		t.Run(w.name+"/"+string(w.breaks), func(t *testing.T) {
			p := findPath(t, string(w.breaks), w.within, w.name)
			d := replay(t, p)
			if d == nil {
				t.Fatalf("the code follows the whole path:\n%s", p)
			}
			t.Logf("the model fails at step %d, and the code leaves its path at step %d", len(p), len(d.upTo))
			if *showPaths {
				t.Logf("\n%s", d)
			}
		})
	}
}

func TestEverySwitchIsTried(t *testing.T) {
	for _, file := range fleettest.Get(filepath.Glob("*.pml"))(t) {
		for _, name := range regexp.MustCompile(`\bNO_[A-Z_]+`).FindAllString(string(fleettest.Get(os.ReadFile(file))(t)), -1) {
			if !slices.ContainsFunc(weakenings, func(w weakening) bool { return w.name == name }) {
				t.Errorf("%s has the switch %s, which no test tries", file, name)
			}
		}
	}
}
