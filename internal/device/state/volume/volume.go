// Package volume tells whether a directory will outlive an install and a boot.
package volume

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"pawl/internal/wire/reason"
)

// Slots is what is known of the places that RAUC overwrites.
type Slots struct {
	// Paths are slots' devices, image files or mount points.
	Paths []string
	// IncludeRoot is set on a system that RAUC manages, where the root filesystem
	// is the booted slot whatever lies between it and its device.
	IncludeRoot bool
}

// CheckPersistent refuses a directory, which need not exist yet, that lies in
// memory or in a slot. An unmounted data partition looks the same.
func CheckPersistent(dir string, slots Slots) error {
	existing, err := nearestExisting(dir)
	if err != nil {
		return reason.StateUnwritable.Because("look at %s: %v", dir, err)
	}
	refuse := func(place, eraser string) error {
		return reason.StateVolatile.Because("%s is %s, which the next %s would erase", dir, place, eraser)
	}
	layers := Layers(existing)
	for _, layer := range layers {
		if kind := memoryKind(layer); kind != "" {
			return refuse("in memory ("+kind+")", "boot")
		}
	}
	if slots.IncludeRoot && sameFilesystem(existing, "/") {
		return refuse("on the root filesystem, a RAUC slot", "install")
	}
	for _, path := range slots.Paths {
		if slices.ContainsFunc(layers, func(layer string) bool { return isInside(layer, path) }) {
			return refuse("inside the RAUC slot "+path, "install")
		}
	}
	return nil
}

// sameFilesystem reports whether two paths exist on one filesystem.
func sameFilesystem(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev == second.Dev
}

func nearestExisting(dir string) (string, error) {
	resolved, err := filepath.EvalSymlinks(dir)
	if parent := filepath.Dir(dir); errors.Is(err, fs.ErrNotExist) && parent != dir {
		return nearestExisting(parent)
	}
	return resolved, err
}

func isInside(dir, slotPath string) bool {
	var held, slot unix.Stat_t
	resolved, err := filepath.EvalSymlinks(slotPath)
	if err != nil || unix.Stat(dir, &held) != nil || unix.Stat(resolved, &slot) != nil {
		return false
	}
	switch slot.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return strings.HasPrefix(dir+"/", resolved+"/") && held.Dev == slot.Dev
	case unix.S_IFBLK:
		return isBackedBy(sysfsDir(held.Dev), func(device string) bool { return sameFile(device, sysfsDir(slot.Rdev)) })
	}
	return isBackedBy(sysfsDir(held.Dev), func(device string) bool {
		backing, err := os.ReadFile(filepath.Join(device, "loop", "backing_file"))
		return err == nil && sameFile(strings.TrimSpace(string(backing)), resolved)
	})
}

// isBackedBy reports whether a block device, or one beneath it, is the slot.
// Encryption and verity put a mapped device between a filesystem and its partition.
func isBackedBy(device string, isSlot func(device string) bool) bool {
	beneath, _ := filepath.Glob(filepath.Join(device, "slaves", "*")) // The pattern is well formed.
	return isSlot(device) || slices.ContainsFunc(beneath, func(lower string) bool { return isBackedBy(lower, isSlot) })
}

func sysfsDir(device uint64) string {
	return fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(device), unix.Minor(device))
}

func sameFile(a, b string) bool {
	first, firstErr := os.Stat(a)
	second, secondErr := os.Stat(b)
	return firstErr == nil && secondErr == nil && os.SameFile(first, second)
}
