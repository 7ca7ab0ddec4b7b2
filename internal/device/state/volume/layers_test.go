package volume_test

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"pawl/internal/device/state/volume"
	"pawl/internal/wire/reason"
	"pawl/test/rig/rigtest"
)

func mount(t *testing.T, arguments ...string) (dir string) {
	if os.Geteuid() != 0 {
		rigtest.Unavailable(t, "mounting needs root")
	}
	dir = t.TempDir()
	run(t, "mount", append(arguments, dir)...)
	t.Cleanup(func() { run(t, "umount", "--lazy", dir) })
	return dir
}

// overlayOn mounts an overlay that writes to a directory. If hidden, the path that it was given then leads nowhere.
func overlayOn(t *testing.T, dir string, hidden bool) string {
	dir = mount(t, "--bind", dir)
	parent, err := os.MkdirTemp(dir, "")
	rigtest.Must(t, err)
	run(t, "mkdir", parent+"/upper", parent+"/work")
	overlay := mount(t, "-t", "overlay", "-o", fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", t.TempDir(), parent), "overlay")
	if hidden {
		run(t, "mount", "--bind", t.TempDir(), parent)
		t.Cleanup(func() { run(t, "umount", "--lazy", parent) })
	}
	return overlay
}

func TestWritesAreFollowedToWhereTheyEnd(t *testing.T) {
	memory := mount(t, "-t", "tmpfs", "-o", "size=7m,nr_inodes=777", "tmpfs")
	_, slotDevice, inSlot := mountPartition(t)
	_, _, data := mountPartition(t)
	image := filepath.Join(memory, "image")
	run(t, "mke2fs", "-q", "-t", "ext2", image, "1M")
	for _, c := range []struct {
		name, dir string
		volatile  bool
	}{
		{"an overlay on tmpfs", overlayOn(t, memory, false), true},
		{"an overlay on a tmpfs that has moved", overlayOn(t, memory, true), true},
		{"a bind mount of an overlay on tmpfs", mount(t, "--bind", overlayOn(t, memory, false)), true},
		{"an overlay on a slot", overlayOn(t, inSlot, false), true},
		{"an image in tmpfs", mount(t, "-o", "loop", image), true},
		{"an overlay on the data partition", overlayOn(t, data, false), false},
		{"an overlay on a data partition that has moved", overlayOn(t, data, true), false},
	} {
		err := volume.CheckPersistent(c.dir+"/lib/pawl", volume.Slots{Paths: []string{slotDevice}})
		if reason.Is(err, reason.StateVolatile) != c.volatile || err != nil && !c.volatile {
			t.Errorf("%s: got %v", c.name, err)
		}
	}
	if overlay := overlayOn(t, data, false); !volume.ShareFilesystem(overlay, data) || volume.ShareFilesystem(overlay, inSlot) {
		t.Error("an overlay is not taken for its upper filesystem")
	}
}

// An initramfs leaves such an overlay behind.
func TestAnOverlayOnATmpfsThatIsMountedNowhere(t *testing.T) {
	memory := mount(t, "-t", "tmpfs", "-o", "size=9m", "tmpfs")
	run(t, "mkdir", memory+"/upper", memory+"/work")
	overlay := mount(t, "-t", "overlay", "-o", fmt.Sprintf("lowerdir=%s,upperdir=%s/upper,workdir=%[2]s/work", t.TempDir(), memory), "overlay")
	run(t, "umount", "--lazy", memory)
	run(t, "mount", "--bind", t.TempDir(), memory)
	if err := volume.CheckPersistent(overlay, volume.Slots{}); !reason.Is(err, reason.StateVolatile) {
		t.Errorf("got %v", err)
	}
}
