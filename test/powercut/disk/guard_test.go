package disk

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// No test in this package may call Cut: a guard that failed would then cut a stranger.

func TestGuardPermitsOnlyTheDisksOwnFilesystem(t *testing.T) {
	loop, systemDisk := unix.Mkdev(loopMajor, 3), unix.Mkdev(254, 0)
	image := fileID{device: unix.Mkdev(0, 1), inode: 42}
	own := facts{onDevice: loop, filesystem: unix.EXT4_SUPER_MAGIC, loop: loop, backing: image, image: image}
	if err := own.permitCut(); err != nil {
		t.Errorf("the disk's own filesystem is refused: %v", err)
	}
	for name, c := range map[string]struct {
		change  func(*facts)
		refusal string
	}{
		"a mount point with nothing mounted":    {func(f *facts) { f.onDevice = systemDisk }, "on device 254:0"},
		"somebody else's loop device":           {func(f *facts) { f.onDevice = unix.Mkdev(loopMajor, 4) }, "on device 7:4"},
		"a real disk taken for the loop device": {func(f *facts) { f.onDevice, f.loop = systemDisk, systemDisk }, "no loop device"},
		"another file behind the loop device":   {func(f *facts) { f.backing.inode++ }, "own image"},
		"the same inode on another filesystem":  {func(f *facts) { f.backing.device++ }, "own image"},
		"no image at all":                       {func(f *facts) { f.backing, f.image = fileID{}, fileID{} }, "own image"},
		"another kind of filesystem":            {func(f *facts) { f.filesystem = unix.XFS_SUPER_MAGIC }, "not ext4"},
		"nothing known":                         {func(f *facts) { *f = facts{} }, "no loop device"},
	} {
		changed := own
		c.change(&changed)
		if err := changed.permitCut(); err == nil || !strings.Contains(err.Error(), c.refusal) {
			t.Errorf("%s: the guard says %v, want a refusal with %q", name, err, c.refusal)
		}
	}
}
