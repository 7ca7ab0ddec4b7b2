package watch_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"pawl/internal/device/watch"
	"pawl/test/rig/rigtest"
)

// With mkdir -p, each directory appears while the watch is on its way up.
func TestNoDirectoryIsLeftUnwatchedThatIsMadeMeanwhile(t *testing.T) {
	for range 50 {
		dir := filepath.Join(t.TempDir(), strings.Repeat("d/", 20))
		file := filepath.Join(dir, "file")
		ctx, stop := context.WithCancel(t.Context())
		made := make(chan error)
		go func() { made <- os.MkdirAll(dir, 0o755) }()
		var seen atomic.Bool
		err := watch.Call(ctx, func() {
			_, err := os.Stat(file)
			seen.Store(err == nil)
		}, dir)
		rigtest.Must(t, errors.Join(err, <-made, os.WriteFile(file, nil, 0o644)))
		rigtest.Eventually(t, "a call that finds the file", seen.Load)
		stop()
	}
}
