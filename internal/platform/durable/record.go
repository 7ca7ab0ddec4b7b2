// Package durable keeps one record safe through power cuts: two checksummed,
// numbered copies behind one lock.
//
// A commit writes and syncs the first copy, then the second, so one of them is
// whole at every moment, and once it returns either can be lost. Copies are
// overwritten in place. That lets a commit claim space for a later one, and
// spares the flash every block that did not change.
package durable

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
)

var (
	// ErrMissing means that neither copy exists.
	ErrMissing = errors.New("the record does not exist")
	// ErrDamaged means that files exist but neither is a valid copy.
	ErrDamaged = errors.New("neither copy of the record is valid")
	// ErrExists means that Create found a valid record.
	ErrExists = errors.New("the record exists")
)

// Record is one two-copy record. It is safe for concurrent use.
type Record struct {
	fs       FS
	lockPath string
	// paths are the files of the copies, and spares those that may stand in for them.
	paths, spares [2]string
	// turn queues this process's goroutines and guards synced.
	turn chan struct{}
	// synced is the last frame that this process knows to be durable in both copies.
	synced frame
}

// New names a record whose first copy and lock lie in dir and whose second
// copy lies in mirrorDir. It touches nothing.
func New(fsys FS, dir, mirrorDir, name string) *Record {
	first, second := filepath.Join(dir, name), filepath.Join(mirrorDir, name)
	return &Record{
		fs:       fsys,
		lockPath: first + ".lock",
		paths:    [2]string{first + ".a", second + ".b"},
		spares:   [2]string{first + ".a" + spareSuffix, second + ".b" + spareSuffix},
		turn:     make(chan struct{}, 1),
	}
}

// With locks the record and calls use, which owns it until it returns. It
// fails with ErrMissing if the directory does not exist. Where a filesystem takes
// no writes there is no lock either, and use can only read.
func (r *Record) With(ctx context.Context, use func(*Tx) error) error {
	if err := r.awaitTurn(ctx); err != nil {
		return err
	}
	defer func() { <-r.turn }()
	tx := &Tx{record: r}
	switch lock, err := r.fs.Lock(ctx, r.lockPath); {
	case err == nil:
		defer lock.Release()
	case errors.Is(err, fs.ErrNotExist):
		return ErrMissing
	case takesNoWrites(err):
		tx.unwritable = err
	default:
		return err
	}
	defer tx.close()
	return use(tx)
}

// awaitTurn consults the context only if it has to wait, as the lock itself does.
func (r *Record) awaitTurn(ctx context.Context) error {
	select {
	case r.turn <- struct{}{}:
		return nil
	default:
	}
	select {
	case r.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return &fs.PathError{Op: "lock", Path: r.lockPath, Err: ctx.Err()}
	}
}

// Paths are the files of the two copies.
func (r *Record) Paths() [2]string { return r.paths }

// Exists reports whether there is a file of either copy, valid or not.
func (r *Record) Exists() bool {
	return r.present(r.paths[0]) || r.present(r.paths[1])
}

func (r *Record) present(path string) bool {
	file, err := r.fs.Open(path)
	if err == nil {
		_ = file.Close()
	}
	return !errors.Is(err, fs.ErrNotExist)
}

// keepDamaged moves a file out of the way under a name that is still free.
func (r *Record) keepDamaged(path string) error {
	for n := 1; ; n++ {
		if kept := fmt.Sprintf("%s.damaged-%d", path, n); !r.present(kept) {
			return r.fs.Rename(path, kept)
		}
	}
}

func (r *Record) syncDirs() error {
	first, second := filepath.Dir(r.paths[0]), filepath.Dir(r.paths[1])
	if err := r.fs.SyncDir(first); err != nil || second == first {
		return err
	}
	return r.fs.SyncDir(second)
}
