package durable

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// OS is the operating system's filesystem.
type OS struct{}

// Open implements FS.
func (OS) Open(path string) (File, error) {
	file, cause := openFile(path, os.O_RDWR)
	if !errors.Is(cause, unix.EROFS) {
		return file, cause
	}
	file, err := openFile(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	return readOnlyFile{file, cause}, nil
}

// Create implements FS.
func (OS) Create(path string) (File, error) { return openFile(path, os.O_RDWR|os.O_CREATE) }

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// MkdirAll implements FS.
func (o OS) MkdirAll(dir string) error {
	parent := filepath.Dir(filepath.Clean(dir))
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		if err := o.MkdirAll(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(dir, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	// A mount point's parent may be a read-only filesystem that cannot sync.
	if err := o.SyncDir(parent); err != nil && !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.EROFS) {
		return err
	}
	return nil
}

// SyncDir implements FS.
func (OS) SyncDir(dir string) error {
	handle, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(handle.Sync(), handle.Close())
}

type osFile struct{ *os.File }

func openFile(path string, flags int) (File, error) {
	handle, err := os.OpenFile(path, flags, 0o600)
	if err != nil {
		return nil, err
	}
	return osFile{handle}, nil
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// Grow writes its zeros, because flash filesystems have no fallocate.
func (f osFile) Grow(size int64) error {
	have, err := f.Size()
	if err != nil || have >= size {
		return err
	}
	_, err = f.WriteAt(make([]byte, size-have), have)
	return err
}

func (f osFile) Evict() { _ = unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_DONTNEED) }

// Sync skips timestamps, which no record depends on. A new size is included.
func (f osFile) Sync() error {
	if err := unix.Fdatasync(int(f.Fd())); err != nil {
		return &fs.PathError{Op: "sync", Path: f.Name(), Err: err}
	}
	return nil
}
