package main

import (
	"strings"
	"testing"
)

func TestReport(t *testing.T) {
	const (
		passed = `{"Action":"output","Package":"p","Test":"TestA","Output":"noise\n"}{"Action":"pass","Package":"p","Test":"TestA"}`
		skips  = `{"Action":"output","Package":"p","Test":"TestB","Output":"    b_test.go:3: needs root: really\n--- SKIP: TestB\n"}{"Action":"skip","Package":"p","Test":"TestB"}`
		ok     = `{"Action":"output","Package":"p","Output":"ok  \tp\n"}{"Action":"pass","Package":"p"}`
		hangs  = `{"Action":"output","Package":"p","Test":"TestC","Output":"panic: timed out\n"}{"Action":"output","Package":"p","Output":"FAIL\tp\n"}{"Action":"fail","Package":"p"}`
		empty  = `{"Action":"output","Package":"q","Output":"?   \tq\n"}{"Action":"skip","Package":"q"}`
	)
	tooOld := strings.Replace(skips, "b_test.go:3: needs root: really", "> [!rauc:14] skip 'needs RAUC 1.14'", 1)
	for name, test := range map[string]struct {
		events, want      string
		ci, newest, fails bool
	}{
		"a pass is quiet":                    {events: passed + ok, want: "ok  \tp\n1 tests passed\n"},
		"a skip is listed":                   {events: skips + ok, want: "ok  \tp\nLeft out 1 of p: needs root: really\n0 tests passed\n"},
		"a skip fails CI":                    {events: skips, want: "Left out 1 of p: needs root: really\n0 tests passed\n", ci: true, fails: true},
		"a test waits for a newer RAUC":      {events: tooOld, want: "Left out 1 of p: needs RAUC 1.14\n0 tests passed\n", ci: true},
		"no newer RAUC follows":              {events: tooOld, want: "Left out 1 of p: needs RAUC 1.14\n0 tests passed\n", ci: true, newest: true, fails: true},
		"a package without tests is no skip": {events: empty, want: "?   \tq\n0 tests passed\n", ci: true},
		"a test that never ends is shown":    {events: hangs, want: "panic: timed out\nFAIL\tp\n0 tests passed\n", fails: true},
	} {
		t.Run(name, func(t *testing.T) {
			var out strings.Builder
			if err := report(strings.NewReader(test.events), &out, run{test.ci, test.newest}); (err != nil) != test.fails || out.String() != test.want {
				t.Errorf("got %v and\n%s\nwant\n%s", err, &out, test.want)
			}
		})
	}
}
