package disk

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const loopMajor = 7

// fileID tells one file from every other on the machine.
type fileID struct{ device, inode uint64 }

// facts is what the kernel says about a descriptor and about a Disk.
type facts struct {
	// onDevice and filesystem describe the filesystem that the descriptor is on.
	onDevice   uint64
	filesystem int64
	// loop is the device that the Disk attached, and backing the file behind it now.
	loop    uint64
	backing fileID
	// image is the file that the Disk made.
	image fileID
}

// permitCut is the guard. A cut of any filesystem but the Disk's own would take
// the machine down, so whatever is not proven to be that one is refused.
func (f facts) permitCut() error {
	switch {
	case unix.Major(f.loop) != loopMajor:
		return fmt.Errorf("the disk's device %s is no loop device", deviceName(f.loop))
	case f.onDevice != f.loop:
		return fmt.Errorf("the descriptor is on device %s, not on the disk's own, %s", deviceName(f.onDevice), deviceName(f.loop))
	case f.image.inode == 0 || f.backing != f.image:
		return errors.New("the file behind the loop device is not the disk's own image")
	case f.filesystem != unix.EXT4_SUPER_MAGIC:
		return fmt.Errorf("the filesystem has type %#x, not ext4", f.filesystem)
	}
	return nil
}

// guard asks the kernel afresh whether target is on this disk. It only reads.
// An open descriptor keeps its filesystem on its device, so a yes stays true.
func (d *Disk) guard(target *os.File) error {
	var held, loop, image unix.Stat_t
	var filesystem unix.Statfs_t
	attached, err := unix.IoctlLoopGetStatus64(int(d.loop.Fd()))
	err = errors.Join(err, unix.Fstat(int(target.Fd()), &held), unix.Fstatfs(int(target.Fd()), &filesystem),
		unix.Fstat(int(d.loop.Fd()), &loop), unix.Fstat(int(d.image.Fd()), &image))
	if err != nil {
		return err
	}
	return facts{
		onDevice: held.Dev, filesystem: filesystem.Type,
		loop: loop.Rdev, backing: fileID{attached.Device, attached.Inode},
		image: fileID{image.Dev, image.Ino},
	}.permitCut()
}

func deviceName(device uint64) string {
	return fmt.Sprintf("%d:%d", unix.Major(device), unix.Minor(device))
}
