package trial

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"pawl/internal/platform/durable"
)

var errNoPower = errors.New("the power is off")

// Disk is a durable.FS in memory, for one goroutine. It can lose power, but it
// forgets no write that it has completed.
type Disk struct {
	files map[string]*file
	locks map[string]bool
	// off fails every write. tearing lets half of the next one through first.
	off, tearing bool
}

// NewDisk makes an empty disk.
func NewDisk() *Disk { return &Disk{files: map[string]*file{}, locks: map[string]bool{}} }

// Open implements durable.FS.
func (d *Disk) Open(path string) (durable.File, error) {
	if d.files[path] == nil {
		return nil, fs.ErrNotExist
	}
	return d.files[path], nil
}

// Create implements durable.FS.
func (d *Disk) Create(path string) (durable.File, error) {
	if d.files[path] == nil {
		d.files[path] = &file{disk: d}
	}
	return d.files[path], d.power()
}

// Rename implements durable.FS.
func (d *Disk) Rename(from, to string) error {
	if !d.off {
		d.files[to], d.files[from] = d.files[from], nil
	}
	return d.power()
}

// MkdirAll implements durable.FS. Every directory exists.
func (d *Disk) MkdirAll(string) error { return d.power() }

// SyncDir implements durable.FS.
func (d *Disk) SyncDir(string) error { return d.power() }

// Lock implements durable.FS. With one goroutine, waiting would not help.
func (d *Disk) Lock(_ context.Context, path string) (durable.Lock, error) {
	if d.locks[path] {
		return nil, context.DeadlineExceeded
	}
	d.locks[path] = true
	return lock{d, path}, nil
}

// Locked implements durable.FS.
func (d *Disk) Locked(path string) (bool, error) { return d.locks[path], nil }

// PruneLocks implements durable.FS. A lock has no file here.
func (*Disk) PruneLocks(string, func(string) bool) error { return nil }

func (d *Disk) power() error {
	if d.off {
		return errNoPower
	}
	return nil
}

type lock struct {
	disk *Disk
	path string
}

func (l lock) Release()            { delete(l.disk.locks, l.path) }
func (l lock) Abandon()            { l.Release() }
func (lock) Inheritable() *os.File { return nil }

type file struct {
	disk    *Disk
	content []byte
}

func (f *file) ReadAt(data []byte, offset int64) (int, error) {
	if offset+int64(len(data)) > int64(len(f.content)) {
		return 0, io.EOF
	}
	return copy(data, f.content[offset:]), nil
}

func (f *file) WriteAt(data []byte, offset int64) (int, error) {
	if err := f.Grow(offset + int64(len(data))); err != nil {
		return 0, err
	}
	if f.disk.tearing {
		data, f.disk.off = data[:len(data)/2], true
	}
	return copy(f.content[offset:], data), f.disk.power()
}

func (*file) Evict() {}

func (f *file) Grow(size int64) error {
	if missing := size - int64(len(f.content)); missing > 0 && !f.disk.off {
		f.content = append(f.content, make([]byte, missing)...)
	}
	return f.disk.power()
}

func (f *file) Size() (int64, error) { return int64(len(f.content)), nil }
func (f *file) Sync() error          { return f.disk.power() }
func (f *file) Close() error         { return nil }
