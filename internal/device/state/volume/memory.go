package volume

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"golang.org/x/sys/unix"

	"pawl/internal/platform/mounts"
)

var ramDisk = regexp.MustCompile(`^z?ram\d`)

// memoryKind names the kind of memory that one of a path's layers lies in, or is empty.
func memoryKind(layer string) string {
	filesystem := statfs(layer)
	switch {
	case slices.Contains([]uint32{unix.TMPFS_MAGIC, unix.RAMFS_MAGIC}, uint32(filesystem.Type)):
		return "tmpfs"
	case isBackedBy(deviceOf(layer), isRAMDisk):
		return "a RAM disk"
	case isOverlay(filesystem) && upperDir(layer) == "" && hidesMemory(filesystem):
		return "beneath an overlay"
	}
	return ""
}

func isRAMDisk(device string) bool {
	resolved, _ := filepath.EvalSymlinks(device) // Not every filesystem has a device.
	return ramDisk.MatchString(filepath.Base(resolved))
}

// hidesMemory judges an overlay whose upper directory is out of sight by its
// figures, which are those of the upper filesystem.
func hidesMemory(overlay unix.Statfs_t) bool {
	// Whatever its size, a tmpfs has an inode for every second page of memory unless it is told otherwise.
	var system unix.Sysinfo_t
	if unix.Sysinfo(&system) == nil && overlay.Files == uint64(system.Totalram)*uint64(system.Unit)/uint64(2*os.Getpagesize()) { //nolint:unconvert // It has 32 bits on some processors.
		return true
	}
	return slices.ContainsFunc(mounts.Read(), func(mount mounts.Mount) bool {
		if mount.Type != "tmpfs" && !ramDisk.MatchString(filepath.Base(mount.Source)) {
			return false
		}
		moved := statfs(mount.Point)
		return moved.Blocks > 0 && moved.Blocks == overlay.Blocks && moved.Files == overlay.Files && !isOverlay(moved)
	})
}
