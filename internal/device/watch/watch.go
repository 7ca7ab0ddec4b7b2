// Package watch tells when something in a directory may have changed, without
// polling. The directory need not exist yet, and may be mounted over later.
package watch

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// changes are the events that count. Opening, reading and closing a file are none.
const changes = unix.IN_CREATE | unix.IN_DELETE | unix.IN_DELETE_SELF | unix.IN_MODIFY | unix.IN_ATTRIB | unix.IN_MOVE | unix.IN_MOVE_SELF

// Signal wakes one sleeper. Any number of calls before it looks count as one.
type Signal chan struct{}

// NewSignal makes a signal that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Dirs raises the signal after every change from now until the context ends.
func Dirs(ctx context.Context, changed Signal, dirs ...string) error {
	return Call(ctx, changed.Raise, dirs...)
}

// Call is Dirs for a function, which must not block.
func Call(ctx context.Context, changed func(), dirs ...string) error {
	w, err := open(dirs)
	if err != nil {
		return fmt.Errorf("watch %q: %w", dirs, err)
	}
	go func() {
		defer w.close()
		// The end of the context closes the pipe, which ends the wait.
		context.AfterFunc(ctx, func() { _ = unix.Close(w.stop[1]) })
		for ctx.Err() == nil {
			if w.wait() {
				_ = w.aim() // A directory that vanishes meanwhile brings another event.
				changed()
			}
		}
	}()
	return nil
}

// watcher has an inotify instance, and the mount table for what inotify does not report.
type watcher struct {
	dirs           []string
	events, mounts int
	stop           [2]int
}

func open(dirs []string) (*watcher, error) {
	w := &watcher{dirs: dirs, mounts: -1, stop: [2]int{-1, -1}}
	var err error
	if w.events, err = unix.InotifyInit1(unix.IN_CLOEXEC | unix.IN_NONBLOCK); err != nil {
		return nil, err
	}
	if w.mounts, err = unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0); err != nil {
		err = fmt.Errorf("open the mount table: %w", err)
	} else if err = w.aim(); err == nil {
		err = unix.Pipe2(w.stop[:], unix.O_CLOEXEC)
	}
	if err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *watcher) close() {
	for _, fd := range []int{w.events, w.mounts, w.stop[0]} {
		_ = unix.Close(fd) // One that was never opened is -1.
	}
}

// wait reports whether something happened. What it was does not matter, so the events are
// only drained. The kernel flags a mount or an unmount as urgent data on the mount table.
func (w *watcher) wait() bool {
	sources := []unix.PollFd{{Fd: int32(w.events), Events: unix.POLLIN}, {Fd: int32(w.mounts), Events: unix.POLLPRI}, {Fd: int32(w.stop[0]), Events: unix.POLLIN}}
	if _, err := unix.Poll(sources, -1); err != nil || sources[2].Revents != 0 {
		return false
	}
	var events [4096]byte
	_, _ = unix.Read(w.events, events[:]) // What is left ends the next wait.
	return true
}

// aim watches each directory or, until it exists, the nearest one above it.
func (w *watcher) aim() (err error) {
	for _, dir := range w.dirs {
		err = errors.Join(err, w.add(dir))
	}
	return err
}

func (w *watcher) add(dir string) error {
	_, err := unix.InotifyAddWatch(w.events, dir, changes)
	if !errors.Is(err, unix.ENOENT) || dir == filepath.Dir(dir) {
		return err
	}
	if err := w.add(filepath.Dir(dir)); err != nil {
		return err
	}
	// If it was made just before its parent was watched, no event tells of it.
	if _, err := unix.InotifyAddWatch(w.events, dir, changes); !errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil
}
