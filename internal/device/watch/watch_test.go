package watch_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"pawl/internal/device/watch"
	"pawl/test/rig/rigtest"
)

// A stick is mounted over a directory that did not exist when the watch began.
func TestDirsFollowsAMount(t *testing.T) {
	if os.Geteuid() != 0 {
		rigtest.Unavailable(t, "mounting needs root")
	}
	dir, changed := filepath.Join(t.TempDir(), "media", "stick"), watch.NewSignal()
	rigtest.Must(t, watch.Dirs(t.Context(), changed, dir))
	expectSignal := func(what string) {
		rigtest.Eventually(t, "a signal for "+what, func() bool { return len(changed) > 0 })
		<-changed
	}
	rigtest.Must(t, os.MkdirAll(dir, 0o755))
	expectSignal("the directory")
	rigtest.Must(t, syscall.Mount("stick", dir, "tmpfs", 0, "size=64k"))
	t.Cleanup(func() { rigtest.Must(t, syscall.Unmount(dir, syscall.MNT_DETACH)) })
	expectSignal("the mount")
	// More signals than the steps above can have left over.
	for range 10 {
		rigtest.Must(t, os.WriteFile(filepath.Join(dir, "42.jws"), []byte("x"), 0o644))
		expectSignal("a file on the stick")
	}
}
