package logline_test

import (
	"errors"
	"log"
	"log/slog"
	"strings"
	"testing"

	"pawl/internal/platform/logline"
)

func TestLinesAreThoseOfSlog(t *testing.T) {
	for _, text := range []string{"plain", "", "two words", "a=b", "forged\nlevel=ERROR", "\x1b[31m", `"`, "größe", "\xff"} {
		var got, want strings.Builder
		log.SetFlags(0)
		log.SetOutput(&got)
		logline.Warn(text, "error", errors.New(text), "count", 3)
		slog.New(slog.NewTextHandler(&want, nil)).Warn(text, "error", errors.New(text), "count", 3)
		if _, untimed, _ := strings.Cut(want.String(), " "); got.String() != untimed {
			t.Errorf("got %q, want %q", got.String(), untimed)
		}
	}
}
