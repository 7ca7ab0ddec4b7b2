package cmdline_test

import (
	"strings"
	"testing"

	"pawl/internal/platform/cmdline"
)

func TestColumnsAlignAboveAnEmptyLastCell(t *testing.T) {
	var printed strings.Builder
	(&cmdline.Output{Stdout: &printed}).Table([][]string{{"STATE", "RECEIPT"}, {"in-flight", ""}})
	if want := "STATE      RECEIPT\nin-flight\n"; printed.String() != want {
		t.Errorf("got %q, want %q", printed.String(), want)
	}
}
