// Package disk gives a test an ext4 filesystem of its own whose power can be
// cut: whatever was not synced is then gone, as a kill alone never makes it.
//
// The filesystem is on a loop device over an image in memory. A write that has
// reached that device survives whole, so nothing here tears or reorders blocks.
package disk

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"testing"

	"golang.org/x/sys/unix"

	"pawl/test/rig/rigtest"
)

// From the kernel's ext4.h.
const (
	shutdownRequest = 0x8004587d // EXT4_IOC_SHUTDOWN
	noLogFlush      = 2          // EXT4_GOING_FLAGS_NOLOGFLUSH
)

// Disk is one such filesystem.
type Disk struct {
	// Dir is where it is mounted.
	Dir         string
	image, loop *os.File
}

// New makes and mounts a disk. The package's TestMain must call Isolate.
func New(t testing.TB, sizeBytes int64) *Disk {
	t.Helper()
	if errNotIsolated != nil {
		rigtest.Unavailable(t, errNotIsolated.Error())
	}
	d := &Disk{Dir: t.TempDir()}
	t.Cleanup(func() {
		_ = unix.Unmount(d.Dir, unix.MNT_DETACH) // It may not be mounted.
		d.loop.Close()
		d.image.Close()
	})
	rigtest.Must(t, d.attach(sizeBytes))
	// A lazy initialisation would write, and commit the journal, in the background.
	format := exec.Command("mke2fs", "-q", "-t", "ext4", "-b", "4096", "-e", "continue", "-E", "lazy_itable_init=0,lazy_journal_init=0", d.loop.Name())
	if output, err := format.CombinedOutput(); err != nil {
		t.Fatalf("mke2fs: %v: %s", err, output)
	}
	rigtest.Must(t, d.mount())
	return d
}

// attach puts a new image behind a free loop device. Both go with this process.
func (d *Disk) attach(sizeBytes int64) error {
	image, err := unix.MemfdCreate("pawl-disk", unix.MFD_CLOEXEC)
	if err != nil {
		return os.NewSyscallError("memfd_create", err)
	}
	d.image = os.NewFile(uintptr(image), "image")
	if err := d.image.Truncate(sizeBytes); err != nil {
		return err
	}
	control, err := os.Open("/dev/loop-control")
	if err != nil {
		return err
	}
	defer control.Close()
	for {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return os.NewSyscallError("find a loop device", err)
		}
		if d.loop, err = os.OpenFile(fmt.Sprint("/dev/loop", number), os.O_RDWR, 0); err != nil {
			return err
		}
		err = unix.IoctlLoopConfigure(int(d.loop.Fd()), &unix.LoopConfig{Fd: uint32(image), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}})
		if !errors.Is(err, unix.EBUSY) { // Somebody else may have taken it meanwhile.
			return os.NewSyscallError("attach "+d.loop.Name(), err)
		}
		d.loop.Close()
	}
}

// Cut stops the filesystem at once, without a flush of its journal. It is the
// only place that makes this call, and it never does so past the guard's refusal.
func (d *Disk) Cut() error {
	target, err := os.Open(d.Dir)
	if err != nil {
		return err
	}
	defer target.Close()
	if err := d.guard(target); err != nil {
		return fmt.Errorf("refusing to cut %s: %w", d.Dir, err)
	}
	return os.NewSyscallError("shut down "+d.Dir, unix.IoctlSetPointerInt(int(target.Fd()), shutdownRequest, noLogFlush))
}

// Restore mounts a disk again after a Cut, which replays its journal. Whatever
// used it must have been told to end.
func (d *Disk) Restore(t testing.TB) {
	t.Helper()
	d.detach(t)
	rigtest.Must(t, d.mount())
}

// detach unmounts the disk, and waits until nothing uses it.
func (d *Disk) detach(t testing.TB) {
	t.Helper()
	rigtest.Must(t, d.unmount())
	// While anything keeps the stopped filesystem alive, a mount would only join it.
	rigtest.Eventually(t, "the last user of the disk to go", func() bool {
		claim, err := os.OpenFile(d.loop.Name(), os.O_RDONLY|os.O_EXCL, 0)
		return err == nil && claim.Close() == nil
	})
}

// mount turns off what ext4 syncs of its own accord, which would hide a missing sync.
func (d *Disk) mount() error {
	return os.NewSyscallError("mount "+d.loop.Name(), unix.Mount(d.loop.Name(), d.Dir, "ext4", unix.MS_NOATIME, "noauto_da_alloc,commit=600"))
}

func (d *Disk) unmount() error {
	return os.NewSyscallError("unmount "+d.Dir, unix.Unmount(d.Dir, unix.MNT_DETACH))
}
