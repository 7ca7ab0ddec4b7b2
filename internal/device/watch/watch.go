// Package watch tells when something in a directory may have changed, without
// polling. The directory need not exist yet, and may be mounted over later.
package watch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/fsnotify/fsnotify"
	"golang.org/x/sys/unix"
)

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
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch %q: %w", dirs, err)
	}
	mounted := NewSignal()
	if err := errors.Join(addWatches(watcher, dirs), watchMounts(ctx, mounted)); err != nil {
		return errors.Join(fmt.Errorf("watch %q: %w", dirs, err), watcher.Close())
	}
	go func() {
		defer watcher.Close()
		for {
			select {
			case <-ctx.Done():
				return
			case event := <-watcher.Events:
				if event.Has(fsnotify.Write) {
					changed.Raise()
					continue
				}
			case <-watcher.Errors: //nolint:errcheck // The queue overflowed, so anything may have changed.
			case <-mounted:
			}
			_ = addWatches(watcher, dirs) // A directory that vanishes meanwhile brings another event.
			changed.Raise()
		}
	}()
	return nil
}

// addWatches watches each directory or, until it exists, the nearest one above it.
func addWatches(watcher *fsnotify.Watcher, dirs []string) error {
	var errs []error
	for _, dir := range dirs {
		errs = append(errs, addWatch(watcher, dir))
	}
	return errors.Join(errs...)
}

func addWatch(watcher *fsnotify.Watcher, dir string) error {
	err := watcher.Add(dir)
	if !errors.Is(err, os.ErrNotExist) || dir == filepath.Dir(dir) {
		return err
	}
	if err := addWatch(watcher, filepath.Dir(dir)); err != nil {
		return err
	}
	// If it was made just before its parent was watched, no event tells of it.
	if err := watcher.Add(dir); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

// watchMounts raises the signal at every mount and unmount, which inotify does
// not report. The kernel flags them as urgent data on the mount table.
func watchMounts(ctx context.Context, mounted Signal) error {
	table, err := unix.Open("/proc/self/mountinfo", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open the mount table: %w", err)
	}
	var stop [2]int
	if err := unix.Pipe2(stop[:], unix.O_CLOEXEC); err != nil {
		return errors.Join(err, unix.Close(table))
	}
	context.AfterFunc(ctx, func() { _ = unix.Close(stop[1]) })
	go func() {
		defer unix.Close(table)
		defer unix.Close(stop[0])
		for ctx.Err() == nil {
			sources := []unix.PollFd{{Fd: int32(table), Events: unix.POLLPRI}, {Fd: int32(stop[0]), Events: unix.POLLIN}}
			if _, err := unix.Poll(sources, -1); err == nil {
				mounted.Raise()
			}
		}
	}()
	return nil
}
