//go:build planted

package planted

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/test/sim/oracle"
)

// bug is a patch to one file under internal/. It replaces the text at, for which
// "@" stands in it. "BUG" is true only while this bug is turned on.
type bug struct {
	name     string
	caughtBy oracle.Checker
	// needsFleet has the hunt skip the runs that have none. Otherwise it skips those that have one.
	needsFleet      bool
	file, at, patch string
	// helpers go at the end of the file.
	helpers string
}

const switchSource = `package %s

import "os"

var plantedBug = os.Getenv("PAWL_PLANTED_BUG")
`

// nameCheckSource goes into the simulation's main package.
const nameCheckSource = `package main

import (
	"fmt"
	"os"
	"slices"
)

func init() {
	if name := os.Getenv("PAWL_PLANTED_BUG"); name != "" && !slices.Contains(%#v, name) {
		fmt.Printf("no planted bug is called %%q; test/sim/planted lists them\n", name)
		os.Exit(2)
	}
}
`

// overlay writes the patched source, and returns the file that tells the go command where it is.
func overlay(t *testing.T) string {
	internal, err := filepath.Abs("../../../internal")
	if err != nil {
		t.Fatal(err)
	}
	sources := map[string]string{}
	var names []string
	for _, planted := range allBugs {
		names = append(names, planted.name)
		path := filepath.Join(internal, planted.file)
		if _, read := sources[path]; !read {
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			sources[path] = string(content)
		}
		if n := strings.Count(sources[path], planted.at); n != 1 {
			t.Fatalf("bug %s goes at %q, which is in %s %d times; bring it up to date", planted.name, planted.at, planted.file, n)
		}
		patch := strings.NewReplacer("BUG", fmt.Sprintf("(plantedBug == %q)", planted.name), "@", planted.at).Replace(planted.patch)
		sources[path] = strings.Replace(sources[path], planted.at, patch, 1) + planted.helpers
		sources[filepath.Join(filepath.Dir(path), "planted.go")] = fmt.Sprintf(switchSource, filepath.Base(filepath.Dir(path)))
	}
	sources[filepath.Join(internal, "../test/sim/simulate/planted.go")] = fmt.Sprintf(nameCheckSource, names)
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
