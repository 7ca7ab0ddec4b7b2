package durable

import (
	"context"
	"errors"
	"io/fs"

	"golang.org/x/sys/unix"
)

// errReadOnly marks the refusals of a ReadOnly filesystem.
var errReadOnly = errors.New("the record is only read")

// takesNoWrites reports whether err says that a whole filesystem can only be read for now.
func takesNoWrites(err error) bool {
	return isAny(err, errReadOnly, unix.EROFS, unix.ENOSPC, unix.EDQUOT)
}

// cannotRepair reports whether a copy was not written because its directory takes no file.
func cannotRepair(err error) bool {
	return takesNoWrites(err) || isAny(err, fs.ErrNotExist, fs.ErrPermission)
}

// ReadOnly returns a filesystem on which every change fails with cause.
func ReadOnly(fsys FS, cause error) FS { return readOnlyFS{fsys, refusal{cause}} }

type refusal struct{ error }

func (r refusal) Unwrap() []error { return []error{r.error, errReadOnly} }

type readOnlyFS struct {
	FS
	cause error
}

func (r readOnlyFS) Open(path string) (File, error) {
	file, err := r.FS.Open(path)
	if err != nil {
		return nil, err
	}
	return readOnlyFile{file, r.cause}, nil
}

func (r readOnlyFS) Create(string) (File, error)                { return nil, r.cause }
func (r readOnlyFS) Rename(string, string) error                { return r.cause }
func (r readOnlyFS) MkdirAll(string) error                      { return r.cause }
func (r readOnlyFS) Lock(context.Context, string) (Lock, error) { return nil, r.cause }
func (r readOnlyFS) PruneLocks(string, func(string) bool) error { return r.cause }

// readOnlyFile is a file that could be opened only to read.
type readOnlyFile struct {
	File
	cause error
}

func (f readOnlyFile) WriteAt([]byte, int64) (int, error) { return 0, f.cause }
func (f readOnlyFile) Grow(int64) error                   { return f.cause }

// Peek returns the newest valid payload. It takes no lock and writes nothing, so it works
// wherever one copy can be read, but the payload may be one that was never acknowledged.
func (r *Record) Peek() ([]byte, error) {
	tx := &Tx{record: &Record{fs: r.fs, paths: r.paths, spares: r.spares}, unwritable: errReadOnly}
	defer tx.close()
	frames, err := tx.load()
	if frames[0] == nil && frames[1] == nil {
		return nil, err
	}
	return frames[newerOf(frames)].payload(), nil
}
