package simdisk

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"pawl/internal/platform/durable"
)

// Op is a kind of change to the disk.
type Op string

// The changes that a fault can precede. A Write is one page of a longer one.
const (
	Create  Op = "create"
	Grow    Op = "grow"
	Write   Op = "write"
	Sync    Op = "sync"
	Rename  Op = "rename"
	SyncDir Op = "sync-dir"
)

// ErrEnded is what a process gets for anything that it tries after its end.
var ErrEnded = errors.New("the simulated process has ended")

// Process is one process's use of the disk.
type Process struct {
	// Before, if set, precedes every change. It may end the process or cut the
	// power. If it returns an error, the change fails with it.
	Before func(op Op, path string) error
	// Wait, if set, is called for as long as a wanted lock is held, until it
	// returns an error. Without it the lock's deadline passes at once.
	Wait func(path string) error
	// Descriptor is what the process's locks give as Inheritable.
	Descriptor *os.File

	disk  *Disk
	ended bool
	held  []*lock
}

var _ durable.FS = (*Process)(nil)

// Start begins a process.
func (d *Disk) Start() *Process {
	started := &Process{disk: d}
	d.processes = append(d.processes, started)
	return started
}

// Exit ends the process as a kill does: its writes stay in the cache, and its
// locks stay with any process that inherited them.
func (p *Process) Exit() {
	for len(p.held) > 0 {
		p.drop(p.held[0])
	}
	p.ended = true
	p.disk.processes = slices.DeleteFunc(p.disk.processes, func(other *Process) bool { return other == p })
}

func (p *Process) before(op Op, path string) (err error) {
	if p.Before != nil && !p.ended {
		err = p.Before(op, path)
	}
	if p.ended {
		return ErrEnded
	}
	return failure(op, path, err)
}

func failure(op Op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: string(op), Path: path, Err: err}
}

// Open implements durable.FS.
func (p *Process) Open(path string) (durable.File, error) {
	switch node := p.disk.names[path]; {
	case p.ended:
		return nil, ErrEnded
	case node == nil:
		return nil, fs.ErrNotExist // Every read of a record looks for its spares, so this is not worded.
	default:
		return &file{p, node, path}, nil
	}
}

// Create implements durable.FS.
func (p *Process) Create(path string) (durable.File, error) {
	if err := p.before(Create, path); err != nil {
		return nil, err
	}
	if p.disk.names[path] == nil && p.disk.dirs[filepath.Dir(path)] {
		p.disk.name(naming{to: path, file: &inode{}})
	}
	return p.Open(path)
}

// Rename implements durable.FS.
func (p *Process) Rename(from, to string) error {
	if err := p.before(Rename, to); err != nil {
		return err
	}
	if p.disk.names[from] == nil {
		return failure(Rename, from, fs.ErrNotExist)
	}
	p.disk.name(naming{from, to, p.disk.names[from]})
	return nil
}

// MkdirAll implements durable.FS.
func (p *Process) MkdirAll(dir string) error {
	if err := p.before(Create, dir); err != nil {
		return err
	}
	for ; !p.disk.dirs[dir]; dir = filepath.Dir(dir) {
		p.disk.dirs[dir] = true
	}
	return nil
}

// SyncDir implements durable.FS.
func (p *Process) SyncDir(dir string) error {
	if err := p.before(SyncDir, dir); err != nil {
		return err
	}
	p.disk.syncDir(dir)
	return nil
}

type file struct {
	process *Process
	node    *inode
	path    string
}

func (f *file) Close() error         { return nil }
func (f *file) Size() (int64, error) { return int64(f.node.cached.size), nil }

func (f *file) ReadAt(into []byte, at int64) (int, error) {
	length := min(len(into), max(f.node.cached.size-int(at), 0))
	clear(into[copy(into, f.node.cached.part(int(at), length)):length])
	if length < len(into) {
		return length, io.EOF
	}
	return length, nil
}

func (f *file) WriteAt(data []byte, offset int64) (written int, err error) {
	for written < len(data) {
		at := int(offset) + written
		page := data[written:min(len(data), written+pageBytes-at%pageBytes)]
		if err := f.process.before(Write, f.path); err != nil {
			return written, err
		}
		if f.process.disk.Full && at+len(page) > f.node.cached.size {
			return written, failure(Write, f.path, syscall.ENOSPC)
		}
		f.node.write(page, at)
		written += len(page)
	}
	return written, nil
}

func (f *file) Grow(size int64) error {
	if int(size) <= f.node.cached.size {
		return nil
	}
	if err := f.process.before(Grow, f.path); err != nil {
		return err
	}
	if f.process.disk.Full {
		return failure(Grow, f.path, syscall.ENOSPC)
	}
	f.node.cached.size = int(size)
	return nil
}

func (f *file) Sync() error {
	err := f.process.before(Sync, f.path)
	if err == nil {
		f.node.sync()
	} else if !f.process.ended {
		f.node.tear(f.process.disk.random)
	}
	return err
}

func (f *file) Evict() {
	if len(f.node.dirty) == 0 && !f.process.ended {
		f.node.evict()
	}
}
