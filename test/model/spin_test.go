//go:build model

package model_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"pawl/test/rig/rigtest"
)

const (
	mainFile      = "protocol.pml"
	maxDepth      = 10_000
	maxMemoryMiB  = 3000
	hashTableBits = 22
)

// bounds limit what happens on one path. protocol.pml says what each counts.
type bounds struct{ campaigns, steers, handovers, restores, delays int }

func (b bounds) defines() []string {
	return strings.Fields(fmt.Sprintf("CAMPAIGNS=%d STEERS=%d HANDOVERS=%d RESTORES=%d DELAYS=%d", b.campaigns, b.steers, b.handovers, b.restores, b.delays))
}

func (b bounds) String() string { return strings.Join(b.defines(), ",") }

func (b bounds) covers(other bounds) bool {
	return b.campaigns >= other.campaigns && b.steers >= other.steers && b.handovers >= other.handovers && b.restores >= other.restores && b.delays >= other.delays
}

// model is the model with its bounds and switches set, in a directory of its own.
type model struct {
	t   *testing.T
	dir string
}

func newModel(t *testing.T, within bounds, defines ...string) model {
	t.Helper()
	for _, program := range []string{"spin", "gcc"} {
		if _, err := exec.LookPath(program); err != nil {
			t.Fatalf("%v; make packages installs it", err)
		}
	}
	source, err := filepath.Abs(mainFile)
	rigtest.Must(t, err)
	// Expanded once, so that each walk need not start the preprocessor again.
	args := []string{"-E", "-x", "c", "-o", mainFile, source}
	for _, define := range append(within.defines(), defines...) {
		args = append(args, "-D"+define)
	}
	m := model{t, t.TempDir()}
	m.run("gcc", args...)
	return m
}

func (m model) run(program string, args ...string) string {
	m.t.Helper()
	command := exec.CommandContext(m.t.Context(), program, args...)
	command.Dir = m.dir
	printed, err := command.CombinedOutput()
	if err != nil {
		m.t.Fatalf("%s: %v\n%s", command, err, printed)
	}
	return string(printed)
}

func (m model) spin(args ...string) string {
	m.t.Helper()
	return m.run("spin", append(append([]string{"-Pcat", "-T", "-B"}, args...), mainFile)...)
}

// walk returns the random path of a seed. The model must have WALK defined.
func (m model) walk(seed int) path {
	m.t.Helper()
	printed := m.spin(fmt.Sprint("-n", seed))
	if strings.Contains(printed, "spin: ") {
		m.t.Fatalf("the walk of seed %d breaks the model:\n%s", seed, printed)
	}
	return parsePath(printed)
}

// verifier is pan, compiled for one model.
type verifier struct{ model }

// compile makes pan. Optimising pays only for a long search.
func (m model) compile(optimise bool) verifier {
	m.t.Helper()
	level := "-O0"
	if optimise {
		level = "-O1"
	}
	m.spin("-a")
	m.run("gcc", level, "-w", "-DSAFETY", "-DNOREDUCE", fmt.Sprint("-DMEMLIM=", maxMemoryMiB), "-o", "pan", "pan.c")
	return verifier{m}
}

// search runs pan until its first violation. Later options override earlier ones.
func (v verifier) search(options ...string) panReport {
	v.t.Helper()
	command := exec.CommandContext(v.t.Context(), "./pan", append([]string{fmt.Sprint("-m", maxDepth), fmt.Sprint("-w", hashTableBits)}, options...)...)
	command.Dir = v.dir
	printed, err := command.CombinedOutput()
	if err != nil {
		return panReport(fmt.Sprintf("%s\npan: %v", printed, err))
	}
	return panReport(printed)
}

// trail returns the path to the violation that a search has found.
func (v verifier) trail() path {
	v.t.Helper()
	_, err := os.Stat(filepath.Join(v.dir, mainFile+".trail"))
	rigtest.Must(v.t, err)
	return parsePath(v.spin("-t"))
}

// panReport is what pan has printed.
type panReport string

var (
	violation    = regexp.MustCompile(`(?m)^pan:1: (.*?) *\(at depth \d+\)$`)
	statesStored = regexp.MustCompile(`(?m)^ *([\d.e+]+) states, stored`)
	// cutShort are pan's words for a search that has left states out. It may still count no error.
	cutShort = regexp.MustCompile(`(?i)max search depth too small|out of memory|-DMEMLIM bound|search not completed|interrupted|pan: (exit status|signal)`)
)

// violated returns the first violation, or "".
func (r panReport) violated() string {
	if match := violation.FindStringSubmatch(string(r)); match != nil {
		return strings.Join(strings.Fields(match[1]), " ")
	}
	return ""
}

// states returns how many there are, if the search has visited all and found no error.
func (r panReport) states() (int, error) {
	stored := statesStored.FindStringSubmatch(string(r))
	switch text := string(r); {
	case r.violated() != "":
		return 0, errors.New(r.violated())
	case cutShort.MatchString(text):
		return 0, fmt.Errorf("the search is not exhaustive: %s", cutShort.FindString(text))
	case stored == nil || !strings.Contains(text, "Full statespace search") || !strings.Contains(text, "errors: 0\n"):
		return 0, errors.New("pan does not report a full search with no error")
	}
	count, err := strconv.ParseFloat(stored[1], 64)
	return int(count), err
}
