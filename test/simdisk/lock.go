package simdisk

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"pawl/internal/platform/durable"
)

// lock is held until it is released, or until the last process that has it lets go.
type lock struct {
	path    string
	holders int
}

// Lock implements durable.FS. It ignores the context, whose deadline is in real time.
func (p *Process) Lock(_ context.Context, path string) (durable.Lock, error) {
	holder, known := p.disk.locks[path]
	if !known && !p.disk.dirs[filepath.Dir(path)] {
		return nil, failure("lock", path, fs.ErrNotExist)
	}
	for ; !p.ended && holder != nil; holder = p.disk.locks[path] {
		err := context.DeadlineExceeded
		if p.Wait != nil {
			err = p.Wait(path)
		}
		if err != nil {
			return nil, failure("lock", path, err)
		}
	}
	if p.ended {
		return nil, ErrEnded
	}
	taken := &lock{path: path}
	p.disk.locks[path] = taken
	p.hold(taken)
	return handle{p, taken}, nil
}

// Locked implements durable.FS.
func (p *Process) Locked(path string) (bool, error) { return p.disk.locks[path] != nil, nil }

// PruneLocks implements durable.FS. A lock has no file here.
func (*Process) PruneLocks(string, func(string) bool) error { return nil }

// Inherit shares the locks that the parent holds now.
func (p *Process) Inherit(parent *Process) {
	for _, held := range parent.held {
		p.hold(held)
	}
}

func (p *Process) hold(held *lock) {
	held.holders++
	p.held = append(p.held, held)
}

func (p *Process) drop(held *lock) {
	if i := slices.Index(p.held, held); i >= 0 {
		p.held = slices.Delete(p.held, i, i+1)
		if held.holders--; held.holders == 0 {
			p.disk.free(held)
		}
	}
}

func (d *Disk) free(held *lock) {
	if d.locks[held.path] == held {
		d.locks[held.path] = nil // Its directory is known to exist.
	}
}

type handle struct {
	process *Process
	lock    *lock
}

func (h handle) Release() {
	if !h.process.ended {
		h.process.disk.free(h.lock)
	}
	h.Abandon()
}

func (h handle) Abandon()              { h.process.drop(h.lock) }
func (h handle) Inheritable() *os.File { return h.process.Descriptor }
