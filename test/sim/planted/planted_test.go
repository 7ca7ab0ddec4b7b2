// Package planted shows that the simulation's checkers can fail. It builds the
// simulation once over patched copies of the shipped source, in which an
// environment variable turns on one bug at a time.
package planted

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// These are many times what any bug takes, since a change to Pawl reshuffles the runs.
const maxSeeds, maxRollouts = "20000", "2000"

var allBugs = slices.Concat(bugs, fleetBugs)

const switchSource = `package %s

import "os"

var plantedBug = os.Getenv("PAWL_PLANTED_BUG")
`

func TestEveryPlantedBugIsCaught(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "sim.test")
	if output, err := exec.Command("go", "test", "-c", "-vet=off", "-overlay", overlay(t), "-o", binary, "pawl/test/sim").CombinedOutput(); err != nil {
		t.Fatalf("the patched source does not build; bring bugs_test.go up to date: %v\n%s", err, output)
	}
	for _, planted := range allBugs {
		t.Run(planted.name, func(t *testing.T) {
			t.Parallel()
			t.Log(hunt(t, binary, planted))
		})
	}
}

// hunt plays seeds until the bug's own checker objects, and returns its words.
func hunt(t *testing.T, binary string, planted bug) string {
	which, runs := "-no-rollouts", maxSeeds
	if slices.Contains(fleetBugs, planted) {
		which, runs = "-rollouts", maxRollouts
	}
	simulation := exec.Command(binary, "-test.v", "-test.run=^TestSeeds$", which, "-runs="+runs, "-failures="+runs)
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
		if _, words, _ := strings.Cut(lines.Text(), ": "); strings.Contains(words, ": "+string(planted.caughtBy)+": ") {
			return words
		}
	}
	t.Fatalf("%s did not object in %s seeds", planted.caughtBy, runs)
	return ""
}

// overlay writes the patched source, and returns the file that tells the go command where it is.
func overlay(t *testing.T) string {
	internal, err := filepath.Abs("../../../internal")
	if err != nil {
		t.Fatal(err)
	}
	sources := map[string]string{}
	for _, planted := range allBugs {
		path := filepath.Join(internal, planted.file)
		if _, read := sources[path]; !read {
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			sources[path] = string(content)
		}
		if n := strings.Count(sources[path], planted.at); n != 1 {
			t.Fatalf("bug %s goes at %q, which is in %s %d times; bring bugs_test.go up to date", planted.name, planted.at, planted.file, n)
		}
		patch := strings.NewReplacer("BUG", fmt.Sprintf("(plantedBug == %q)", planted.name), "@", planted.at).Replace(planted.patch)
		sources[path] = strings.Replace(sources[path], planted.at, patch, 1) + planted.helpers
		sources[filepath.Join(filepath.Dir(path), "planted.go")] = fmt.Sprintf(switchSource, filepath.Base(filepath.Dir(path)))
	}
	dir, replace := t.TempDir(), map[string]string{}
	write := func(name string, content []byte) string {
		if err := os.WriteFile(filepath.Join(dir, name), content, 0o600); err != nil {
			t.Fatal(err)
		}
		return filepath.Join(dir, name)
	}
	for path, source := range sources {
		replace[path] = write(fmt.Sprint(len(replace), ".go"), []byte(source))
	}
	listing, err := json.Marshal(map[string]map[string]string{"Replace": replace})
	if err != nil {
		t.Fatal(err)
	}
	return write("overlay.json", listing)
}
