package release_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
)

// differencesFile lists each way in which today's server answers otherwise, under its reason.
const differencesFile = "testdata/differences/fleet.txtar"

// explained returns the differences that are listed for one interview.
func explained(t testing.TB, interview string) (lines []string) {
	t.Helper()
	for _, reason := range txtar.Parse(readFile(t, differencesFile)).Files {
		for line := range strings.Lines(string(reason.Data)) {
			interviews, difference, _ := strings.Cut(strings.TrimSpace(line), " | ")
			for name := range strings.SplitSeq(interviews, ", ") {
				if !slices.Contains([]string{"", "live", "frozen", "handed over"}, name) {
					t.Fatalf("%s names no interview in: %s", differencesFile, line)
				}
				if name == interview {
					lines = append(lines, difference)
				}
			}
		}
	}
	return lines
}

func (a answers) mustDifferAsExplained(t testing.TB, interview string, recorded answers) {
	t.Helper()
	found, listed := a.differences(t, recorded), explained(t, interview)
	for _, line := range found {
		if !slices.ContainsFunc(listed, func(pattern string) bool { return covers(pattern, line) }) {
			t.Errorf("%s does not explain:\n%s | %s", differencesFile, interview, line)
		}
	}
	for _, pattern := range listed {
		if !slices.ContainsFunc(found, func(line string) bool { return covers(pattern, line) }) {
			t.Errorf("%s lists what no longer occurs:\n%s | %s", differencesFile, interview, pattern)
		}
	}
}

// covers lets a * in the question stand for any device. The difference itself must be the same.
func covers(pattern, line string) bool {
	questions, listed, _ := strings.Cut(pattern, " | ")
	question, found, _ := strings.Cut(line, " | ")
	before, after, isPattern := strings.Cut(questions, "*")
	matches := question == questions || isPattern && strings.HasPrefix(question, before) && strings.HasSuffix(question, after)
	return matches && listed == found
}
