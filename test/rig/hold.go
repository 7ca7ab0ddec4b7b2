package rig

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// Point is a place where an install can be held. To hold a request before RAUC
// has seen it, use StallService.
type Point string

// The points, in the order that an install passes them. Those in hooks need a
// bundle with the rig's hook (see Bundle.Gated) that is hooked there. Those in
// the bootloader also catch a Mark.
const (
	InInstallCheck Point = "install-check"
	// BeforeFirstImage is just before the target is marked bad.
	BeforeFirstImage Point = "before-first-image"
	// MidWrite is as RAUC opens the rootfs slot to write it. If RAUC dies there,
	// the rig leaves HalfWritten in the slot. The kernel ends this hold by itself
	// after fs.lease-break-time, 45 seconds by default.
	MidWrite     Point = "mid-write"
	InFirstHook  Point = "slot-post-install-rootfs"
	InSecondHook Point = "slot-post-install-appfs"
	// BeforeActivation is after the last image, with the target still bad.
	BeforeActivation Point = "before-activation"
	// AfterActivation is when the target is primary, but RAUC has not yet counted
	// the activation or run the post-install handler.
	AfterActivation Point = "after-activation"
)

// HalfWritten is the content of a slot whose write was cut at MidWrite.
const HalfWritten = "half-written"

// Hold stops the next install that reaches a point, once.
type Hold struct {
	point Point
	// file is the FIFO that scripts/gate reads or, for MidWrite, the leased slot.
	file *os.File

	mu    sync.Mutex
	ended bool
}

// HoldAt sets a hold.
func (b *Board) HoldAt(point Point) (*Hold, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	hold := &Hold{point: point}
	var err error
	if point == MidWrite {
		target := RootfsB
		if b.booted == RootfsB {
			target = RootfsA
		}
		hold.file, err = lease(b.SlotDevice(target))
	} else {
		hold.file, err = gate(b.Path("gates/" + string(point)))
	}
	if err != nil {
		return nil, fmt.Errorf("holding at %s: %w", point, err)
	}
	b.holds = append(b.holds, hold)
	return hold, nil
}

// FailAt makes the next install that reaches the point fail there.
func (b *Board) FailAt(point Point) error {
	hold, err := b.HoldAt(point)
	if err != nil {
		return err
	}
	return hold.Fail()
}

func gate(path string) (*os.File, error) {
	if err := unix.Mkfifo(path, 0o600); err != nil {
		return nil, err
	}
	return os.OpenFile(path, os.O_RDWR, 0)
}

// lease makes whoever opens the file for writing wait.
func lease(path string) (*os.File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_RDLCK); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

// Wait returns once an install has reached the point.
func (h *Hold) Wait() error {
	return await("an install to reach "+string(h.point), func() (bool, error) {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.ended {
			return false, errors.New("the hold has ended")
		}
		return h.reached(), nil
	})
}

func (h *Hold) reached() bool {
	if h.point == MidWrite {
		kind, err := unix.FcntlInt(h.file.Fd(), unix.F_GETLEASE, 0)
		return err == nil && kind == unix.F_UNLCK
	}
	own, ownErr := h.file.Stat()
	named, err := os.Stat(h.file.Name())
	return errors.Is(err, fs.ErrNotExist) || ownErr == nil && err == nil && !os.SameFile(own, named)
}

// Release lets the install go on, or a hook that outlived its RAUC.
func (h *Hold) Release() error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.point == MidWrite {
		h.end()
		return nil
	}
	_, err := h.file.WriteString("0\n")
	return err
}

// Fail makes the hook or the bootloader exit with an error at the point.
func (h *Hold) Fail() error {
	if h.point == MidWrite {
		return errors.New("the rig cannot make a write fail")
	}
	_, err := h.file.WriteString("1\n")
	return err
}

// abandon clears up after whatever was held has died.
func (h *Hold) abandon() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.ended {
		return
	}
	reached := h.reached()
	h.end()
	// Both fail only if the board's directory is gone.
	switch {
	case h.point == MidWrite && reached:
		_ = os.WriteFile(h.file.Name(), padded([]byte(HalfWritten)), 0o644)
	case h.point != MidWrite && !reached:
		_ = os.Remove(h.file.Name())
	}
}

func (h *Hold) end() {
	if !h.ended {
		h.ended = true
		_ = h.file.Close()
	}
}
