package watch

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/fsnotify/fsnotify"
)

// With mkdir -p, each directory appears while the watch is on its way up.
func TestAimLeavesNoDirectoryUnwatchedThatIsMadeMeanwhile(t *testing.T) {
	root := t.TempDir()
	dir := filepath.Join(root, strings.Repeat("d/", 20))
	for range 100 {
		watcher, err := fsnotify.NewWatcher()
		if err != nil {
			t.Fatal(err)
		}
		made := make(chan error)
		go func() { made <- os.MkdirAll(dir, 0o755) }()
		err = errors.Join(addWatches(watcher, []string{dir}), <-made)
		if err == nil && !slices.Contains(watcher.WatchList(), dir) {
			select {
			case <-watcher.Events:
			case <-time.After(5 * time.Second):
				err = errors.New("the directory is not watched, and no event tells of it")
			}
		}
		if err := errors.Join(err, watcher.Close(), os.RemoveAll(filepath.Join(root, "d"))); err != nil {
			t.Fatal(err)
		}
	}
}
