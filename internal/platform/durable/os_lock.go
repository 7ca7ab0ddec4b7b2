package durable

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

var errLockTaken = errors.New("another process has the lock")

// Lock implements FS with an open file description lock, which a child can
// inherit and anyone can ask about.
func (OS) Lock(ctx context.Context, path string) (Lock, error) {
	// The blocking form of the call cannot be given a deadline.
	for pause := time.Millisecond; ; pause = min(2*pause, 25*time.Millisecond) {
		if lock, err := tryLock(path); !errors.Is(err, errLockTaken) {
			return lock, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, &fs.PathError{Op: "lock", Path: path, Err: ctx.Err()}
		}
	}
}

// openLock turns to a spare for damage that lasts and that every process sees alike.
// For any other failure, two of them could hold different files.
func openLock(path string, flags int) (*os.File, error) {
	handle, err := os.OpenFile(path, flags, 0o600)
	if isAny(err, unix.EUCLEAN, unix.EBADMSG) {
		return os.OpenFile(path+spareSuffix, flags, 0o600)
	}
	return handle, err
}

func tryLock(path string) (Lock, error) {
	handle, err := openLock(path, os.O_RDWR|os.O_CREATE)
	if err != nil {
		return nil, err
	}
	err = unix.FcntlFlock(handle.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK})
	var opened unix.Stat_t
	if err == nil {
		err = unix.Fstat(int(handle.Fd()), &opened)
	}
	// A file that was pruned since it was opened excludes nobody.
	if pruned := err == nil && opened.Nlink == 0; pruned || errors.Is(err, unix.EAGAIN) {
		err = errLockTaken
	}
	if err != nil {
		return nil, errors.Join(&fs.PathError{Op: "lock", Path: path, Err: err}, handle.Close())
	}
	return osLock{handle}, nil
}

// PruneLocks implements FS. It removes a file only while it holds its lock.
func (OS) PruneLocks(dir string, obsolete func(name string) bool) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !obsolete(entry.Name()) {
			continue
		}
		path := filepath.Join(dir, entry.Name())
		if lock, taken := tryLock(path); taken == nil {
			err = errors.Join(err, os.Remove(path))
			lock.Release()
		}
	}
	return err
}

// Locked implements FS.
func (OS) Locked(path string) (bool, error) {
	handle, err := openLock(path, os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	defer handle.Close()
	probe := unix.Flock_t{Type: unix.F_WRLCK}
	err = unix.FcntlFlock(handle.Fd(), unix.F_OFD_GETLK, &probe)
	return err == nil && probe.Type != unix.F_UNLCK, err
}

type osLock struct{ handle *os.File }

func (l osLock) Release() {
	_ = unix.FcntlFlock(l.handle.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_UNLCK})
	l.Abandon()
}

func (l osLock) Abandon()              { _ = l.handle.Close() }
func (l osLock) Inheritable() *os.File { return l.handle }
