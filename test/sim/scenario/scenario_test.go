package scenario_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pawl/test/sim/scenario"
)

func parse(t *testing.T, text string) []scenario.Story {
	t.Helper()
	stories, err := scenario.Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return stories
}

func TestAStoryReadsAsItIsWritten(t *testing.T) {
	const text = "== A cut\ndevice gw-1 old-rauc download=1.5s\nstart c1 bundle=2 waves=25,50\nuntil gw-1 gap skip=2\ngw-1: cut-power for=5s\n"
	want := []scenario.Story{{Title: "A cut", Scenario: scenario.Scenario{
		{Step: scenario.Device{ID: "gw-1", OldRAUC: true, Download: 1500 * time.Millisecond}},
		{Step: scenario.Start{Name: "c1", Bundle: "2", Waves: []int{25, 50}}},
		{Step: scenario.Until{Device: "gw-1", Place: scenario.InTheGap, Skip: 2}},
		{Device: "gw-1", Step: scenario.CutPower{For: 5 * time.Second}},
	}}}
	if got := want[0].String(); got != text {
		t.Errorf("it is written as\n%s", got)
	}
	untidy := "# A note.\n\n" + strings.NewReplacer(" ", " \t", "\n", "  # why\r\n\r\n").Replace(text[len("== A cut\n"):])
	if got := parse(t, text); !reflect.DeepEqual(got, want) {
		t.Errorf("it is read as %v", got)
	}
	if got := parse(t, untidy); !reflect.DeepEqual(got[0].Scenario, want[0].Scenario) {
		t.Errorf("with comments and no title it is read as %v", got)
	}
}

func TestAMistakeNamesItsLine(t *testing.T) {
	for row, want := range map[string]string{
		"explode":                `line 2: "explode" is no step`,
		"device a doubled":       `line 2: device does not take "doubled"`,
		"device a mirrored=true": `line 2: device does not take "mirrored=true"`,
		"wait soon":              `line 2: wait does not take "soon"`,
		"start c1 attempts=2x":   `line 2: start does not take "attempts=2x"`,
		"start c1 attempts":      `line 2: start does not take "attempts"`,
	} {
		if _, err := scenario.Parse("fleet\n" + row); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q gives %v", row, err)
		}
	}
}

func TestShrinkingLeavesWhatTheFailureNeeds(t *testing.T) {
	long := parse(t, `noise 7
		product effects=order,fuse,stamp install-check
		device gw-1 bootloader=grub mirrored no-rtc
		device gw-2
		preview c1 bundle=2 attempts=3 waves=25,50
		wait 1.5s
		gw-2: kill
		until gw-1 disk skip=40
		gw-1: cut-power for=2m7.123s
		hand-over`)[0].Scenario
	// The failure needs a fuse, GRUB, a campaign for release 2, and then an outage of half a minute.
	short := scenario.Shrink(long, func(s scenario.Scenario) (scenario.Scenario, bool) {
		cut := slices.IndexFunc(s, func(line scenario.Line) bool {
			step, isCut := line.Step.(scenario.CutPower)
			return isCut && step.For >= 30*time.Second
		})
		before := s[:max(cut, 0)].String()
		return s, strings.Contains(before, "fuse") && strings.Contains(before, "grub") && strings.Contains(before, "bundle=2")
	})
	if want := "product effects=fuse\ndevice gw-1 bootloader=grub\nstart c1 bundle=2\ngw-1: cut-power for=31s\n"; short.String() != want {
		t.Errorf("it shrinks to\n%v", short)
	}
}
