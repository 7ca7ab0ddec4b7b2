package sim_test

import (
	"go/build"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/test/sim"
	"pawl/test/sim/draw"
	"pawl/test/sim/scenario"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	m.Run()
}

func parse(t *testing.T, text string) []scenario.Story {
	t.Helper()
	stories, err := scenario.Parse(text)
	if err != nil || len(stories) == 0 {
		t.Fatalf("%d stories: %v", len(stories), err)
	}
	return stories
}

// TestScenarios plays those that once failed.
func TestScenarios(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatal(files, err)
	}
	for _, file := range files {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, story := range parse(t, string(text)) {
			t.Run(story.Title, func(t *testing.T) {
				var trace strings.Builder
				result := sim.Play(story.Scenario, sim.Watch{Trace: &trace})
				if result.Violation != nil {
					t.Errorf("%v\n%s", result.Violation, &trace)
				}
				if len(result.Played) != len(story.Scenario) || result.Overdue {
					t.Errorf("it no longer tells its story, since a step did nothing or a place was not reached. It played:\n%v", result.Played)
				}
			})
		}
	}
}

func TestASeedAndItsTextTellTheSameStory(t *testing.T) {
	for seed := range uint64(60) {
		if seed >= 25 && draw.KindOf(seed) == draw.Files {
			continue
		}
		var drawn, again, replayed strings.Builder
		result := sim.Run(seed, sim.Watch{Trace: &drawn})
		sim.Run(seed, sim.Watch{Trace: &again})
		sim.Play(parse(t, result.Played.String())[0].Scenario, sim.Watch{Trace: &replayed})
		if result.Violation != nil || drawn.String() != again.String() || drawn.String() != replayed.String() {
			t.Fatalf("seed %d told\n%s\nand then\n%s\nand its text\n%s", seed, &drawn, &again, &replayed)
		}
	}
}

func TestAScenarioThatMakesNoSenseIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"start c1 bundle=2":                        "it has 0 devices",
		"device":                                   "has no id",
		"device a flashed=9":                       `"9" is no release`,
		"device a\ndevice b":                       "it has 2 devices",
		"fleet\ndevice a\ndevice a":                "two devices",
		"device a bootloader=lilo":                 `"lilo" is no bootloader`,
		"device a rescue=floppy":                   `"floppy" is no rescue slot`,
		"device a install-window=noon":             `"noon" is no window`,
		"release 2 grumpy\ndevice a":               `"grumpy" is no health`,
		"release 1 sick\ndevice a":                 `"1" is no release that can be unsound`,
		"product effects=teleport\ndevice a":       `"teleport" is no effect`,
		"device a\nb: kill":                        "names no device",
		"device a\nuntil b gap":                    "names no device",
		"device a\nuntil a lunch":                  `"lunch" is no place`,
		"device a\nkill":                           "needs a device",
		"device a\npause c1":                       "or a fleet",
		"device a\na: cancel":                      "does not happen to a device",
		"device a\nstart c1 bundle=9":              `"9" is no release`,
		"device a\na: lose memory":                 `"memory" is no record`,
		"device a\na: fail health late":            `"late" is no trouble at health`,
		"device a\na: lose-status":                 "give it loses-status",
		"device a\nwait 1s\nproduct install-check": "belongs to the set-up",
	} {
		violation := sim.Play(parse(t, text)[0].Scenario, sim.Watch{}).Violation
		if violation == nil || violation.Checker != sim.BadScenario || !strings.Contains(violation.Text, want) {
			t.Errorf("%q gives %v, want %q", text, violation, want)
		}
	}
}

func TestTheCheckersAndTheGeneratorShareNoCodeWithPawl(t *testing.T) {
	for _, dir := range []string{"oracle", "draw", "pairs", "scenario"} {
		imported, err := build.ImportDir(dir, 0)
		if err != nil {
			t.Fatal(err)
		}
		for _, path := range imported.Imports {
			if strings.HasPrefix(path, "pawl/") && !strings.HasPrefix(path, "pawl/test/sim/") {
				t.Errorf("package %s imports %s", dir, path)
			}
		}
	}
}
