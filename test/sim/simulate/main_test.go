package main

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func expect(ctx context.Context, t *testing.T, args string, wantExit int, want string) {
	t.Helper()
	var out strings.Builder
	if exit := run(ctx, strings.Fields(args), &out); exit != wantExit || !strings.Contains(out.String(), want) {
		t.Errorf("%s exits with %d, want %d and %q:\n%s", args, exit, wantExit, want, &out)
	}
}

func TestSeeds(t *testing.T) {
	expect(t.Context(), t, "-seed=7 -runs=5", 0, "5 runs from seed 7, 0 failed")
	expect(t.Context(), t, "-seed=7 -runs=1", 0, "the faults stop")
	expect(t.Context(), t, "-seed=7 -runs=5 -pairs", 1, "some pairs have never met")
	expect(t.Context(), t, "-seed=1 -runs=1 -fleet", 1, "every seed was skipped")

	stopped, stop := context.WithCancel(t.Context())
	stop()
	expect(stopped, t, "-failures=0", 0, "0 runs from seed")
}

func TestScenarios(t *testing.T) {
	file := filepath.Join(t.TempDir(), "story.txt")
	expect(t.Context(), t, "-scenario="+file, 2, "no such file")
	for text, want := range map[string]struct {
		exit int
		says string
	}{
		"device gw-1\nstart c1 bundle=2":    {0, "gw-1 agent: confirmed"},
		"device gw-1\ngw-2: kill":           {1, "VIOLATION bad-scenario"},
		"device gw-1\nexplode":              {2, "story.txt, line 2"},
		"\uFEFF == A title\r\ndevice gw-1":  {0, "== A title\n"},
		"device gw-1\nuntil gw-1 gap":       {1, "did not come"},
		"device gw-1\ngw-1: rot log bit=-5": {2, "negative"},
		"# Nothing.":                        {2, "has no scenario"},
	} {
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		expect(t.Context(), t, "-scenario="+file, want.exit, want.says)
	}
}
