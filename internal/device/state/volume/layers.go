package volume

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"pawl/internal/platform/mounts"
)

// Layers lists a path, which need not exist yet, and then each path that its
// writes go to: an overlay's upper directory, or a loop device's file.
func Layers(path string) (layers []string) {
	for path != "" {
		existing, err := nearestExisting(path)
		if err != nil || slices.Contains(layers, existing) {
			break
		}
		layers = append(layers, existing)
		path = cmp.Or(upperDir(existing), loopFile(existing))
	}
	return layers
}

// ShareFilesystem reports whether what is written to two directories ends on one filesystem.
func ShareFilesystem(a, b string) bool {
	return sameFilesystem(cmp.Or(upperDir(a), a), cmp.Or(upperDir(b), b))
}

// upperDir is empty unless a path is on an overlay whose upper directory is in sight.
// The table has that as it was named at the time, perhaps in an initramfs.
func upperDir(path string) string {
	overlay := statfs(path)
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil || !isOverlay(overlay) {
		return ""
	}
	upper := mounts.Read().Holding(resolved).Option("upperdir")
	// An overlay gives the size of its upper filesystem as its own.
	if found := statfs(upper); !filepath.IsAbs(upper) || isOverlay(found) || found.Blocks != overlay.Blocks {
		return ""
	}
	return upper
}

// loopFile is empty unless a path is on a loop device whose file is in sight.
func loopFile(path string) (file string) {
	isBackedBy(deviceOf(path), func(device string) bool {
		name, _ := os.ReadFile(filepath.Join(device, "loop", "backing_file")) // Other devices have none.
		file = strings.TrimSpace(string(name))
		return file != ""
	})
	if _, err := os.Stat(file); err != nil {
		return ""
	}
	return file
}

// statfs is all zero for a path that does not exist.
func statfs(path string) (filesystem unix.Statfs_t) {
	_ = unix.Statfs(path, &filesystem)
	return filesystem
}

func isOverlay(filesystem unix.Statfs_t) bool { return filesystem.Type == unix.OVERLAYFS_SUPER_MAGIC }

// deviceOf is the directory in sysfs of the block device that holds a path. It exists only if there is one.
func deviceOf(path string) string {
	var held unix.Stat_t
	_ = unix.Stat(path, &held)
	return sysfsDir(held.Dev)
}
