// Command report turns the output of "go test -json" back into that of a plain
// "go test", and then lists the skipped tests with their reasons. It fails if
// anything failed or, when CI is set, was skipped. A test may wait for a newer
// RAUC, unless NEWEST_RAUC says that none follows.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
)

func main() {
	if err := report(os.Stdin, os.Stdout, run{ci: os.Getenv("CI") != "", newestRAUC: os.Getenv("NEWEST_RAUC") != ""}); err != nil {
		fmt.Println("FAIL:", err)
		os.Exit(1)
	}
}

// run is what decides whether a test may be left out.
type run struct{ ci, newestRAUC bool }

func (r run) mustRun(skipped string) bool {
	return r.ci && (r.newestRAUC || !strings.Contains(skipped, ": needs RAUC 1."))
}

// event is one line of "go test -json".
type event struct {
	Action, Package, Test, Output string
}

type tally struct {
	out io.Writer
	// held is the output of tests that have not ended, by package and name.
	held map[string]map[string][]byte
	// skipped counts tests by the reason that they gave.
	skipped        map[string]int
	passed, failed int
}

func report(in io.Reader, out io.Writer, r run) error {
	results := tally{out: out, held: map[string]map[string][]byte{}, skipped: map[string]int{}}
	for decoder := json.NewDecoder(in); ; {
		var next event
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		results.add(next)
	}
	skipped := slices.Sorted(maps.Keys(results.skipped))
	for _, why := range skipped {
		fmt.Fprintf(out, "Left out %d of %s\n", results.skipped[why], why)
	}
	fmt.Fprintf(out, "%d tests passed\n", results.passed)
	switch {
	case results.failed > 0:
		return errors.New("some tests failed")
	case slices.ContainsFunc(skipped, r.mustRun):
		return errors.New("CI must leave out no test")
	}
	return nil
}

func (t *tally) add(e event) {
	if t.held[e.Package] == nil {
		t.held[e.Package] = map[string][]byte{}
	}
	held := t.held[e.Package]
	switch e.Action {
	case "build-output":
		fmt.Fprint(t.out, e.Output)
	case "output":
		if !strings.HasPrefix(e.Output, "=== ") && e.Output != "PASS\n" {
			held[e.Test] = append(held[e.Test], e.Output...)
		}
	case "pass", "skip", "fail":
		t.end(e, held)
	}
}

func (t *tally) end(e event, held map[string][]byte) {
	if e.Action == "fail" {
		t.failed++
	}
	switch {
	case e.Test == "":
		// A panic or a time-out leaves tests without an end of their own.
		for _, test := range slices.Backward(slices.Sorted(maps.Keys(held))) {
			fmt.Fprint(t.out, string(held[test]))
		}
		clear(held)
	case e.Action == "fail":
		fmt.Fprint(t.out, string(held[e.Test]))
	case e.Action == "skip":
		t.skipped[e.Package+": "+skipReason(string(held[e.Test]))]++
	default:
		t.passed++
	}
	delete(held, e.Test)
}

// skipReason finds "why" in "    x_test.go:12: why\n--- SKIP: …", or in a scenario's "skip 'why'".
func skipReason(output string) string {
	said, _, _ := strings.Cut(output, "--- SKIP")
	said = strings.TrimSpace(said)
	last := said[strings.LastIndexByte(said, '\n')+1:]
	if _, why, found := strings.Cut(last, "skip '"); found {
		return strings.TrimSuffix(why, "'")
	}
	if _, why, found := strings.Cut(last, ": "); found {
		return why
	}
	return "no reason given"
}
