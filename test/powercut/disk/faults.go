package disk

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"pawl/test/rig/rigtest"
)

// requireOwn ends the test unless the guard finds this disk's own filesystem at Dir.
func (d *Disk) requireOwn(t testing.TB) {
	t.Helper()
	target, err := os.Open(d.Dir)
	rigtest.Must(t, err)
	defer target.Close()
	if err := d.guard(target); err != nil {
		t.Fatalf("refusing to harm %s: %v", d.Dir, err)
	}
}

// SetReadOnly makes the filesystem read-only, as the kernel does after an error, or
// writable again. The first fails while a file is open for writing.
func (d *Disk) SetReadOnly(t testing.TB, readOnly bool) {
	t.Helper()
	d.requireOwn(t)
	flags := uintptr(unix.MS_REMOUNT | unix.MS_NOATIME)
	if readOnly {
		flags |= unix.MS_RDONLY
	}
	rigtest.Must(t, os.NewSyscallError("remount "+d.Dir, unix.Mount("", d.Dir, "", flags, "")))
	// The mount itself stays writable, or its copy on a board would never be so again.
	rigtest.Must(t, os.NewSyscallError("remount "+d.Dir, unix.Mount("", d.Dir, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_NOATIME, "")))
}

// Hide puts an empty directory in memory over the disk, as if it had not been mounted.
func (d *Disk) Hide(t testing.TB) {
	t.Helper()
	d.requireOwn(t)
	rigtest.Must(t, os.NewSyscallError("mount over "+d.Dir, unix.Mount("tmpfs", d.Dir, "tmpfs", 0, "")))
	t.Cleanup(func() { rigtest.Must(t, d.unmount()) })
}

// Fill takes all free space.
func (d *Disk) Fill(t testing.TB) {
	t.Helper()
	d.requireOwn(t)
	ballast, err := os.Create(filepath.Join(d.Dir, "ballast"))
	rigtest.Must(t, err)
	defer ballast.Close()
	for block := make([]byte, 4096); err == nil; {
		_, err = ballast.Write(block)
	}
	if !errors.Is(err, unix.ENOSPC) {
		t.Fatal(err)
	}
}

// ClearInodes damages files so that they can be neither opened nor removed. Their
// paths start at Dir. Whatever used the disk must have been told to end.
func (d *Disk) ClearInodes(t testing.TB, paths ...string) {
	t.Helper()
	d.requireOwn(t)
	d.detach(t)
	for _, path := range paths {
		// The loop device stays this disk's for as long as the disk has it open.
		if output, err := exec.Command("debugfs", "-w", "-R", fmt.Sprintf("clri %q", path), d.loop.Name()).CombinedOutput(); err != nil {
			t.Fatalf("debugfs: %v: %s", err, output)
		}
	}
	rigtest.Must(t, d.mount())
	for _, path := range paths {
		if _, err := os.Stat(filepath.Join(d.Dir, path)); err == nil || errors.Is(err, os.ErrNotExist) {
			t.Fatalf("%s is not damaged: %v", path, err)
		}
	}
}
