package reason_test

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"pawl/internal/wire/reason"
)

var update = flag.Bool("update", false, "rewrite the table in docs/reasons.md")

func TestTheManualHasEveryReason(t *testing.T) {
	const path, header = "../../../docs/reasons.md", "| Code | Exit | Meaning | Remedy |\n|---|---|---|---|\n"
	manual, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	cell := strings.NewReplacer("|", `\|`).Replace
	for _, each := range reason.Catalog() {
		fmt.Fprintf(&table, "| `%s` | %d | %s | %s |\n", each.Code, each.Exit, cell(each.Meaning), cell(each.Remedy))
	}
	prose, printed, _ := strings.Cut(string(manual), header)
	if *update {
		if err := os.WriteFile(path, []byte(prose+header+table.String()), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if diff := cmp.Diff(printed, table.String()); diff != "" {
		t.Errorf("run: go test ./internal/wire/reason -update\n%s", diff)
	}
}
