package durable

import (
	"cmp"
	"errors"
	"io/fs"
	"slices"

	"golang.org/x/sys/unix"
)

// spareSuffix names the file that stands in for one that cannot be opened. A name whose
// inode is damaged cannot be removed or replaced either, until the filesystem is checked.
const spareSuffix = ".spare"

// isBroken reports whether a failure to open a file is that file's own.
func isBroken(err error) bool {
	return isAny(err, unix.EUCLEAN, unix.EBADMSG, unix.ESTALE, unix.EIO, unix.EISDIR, unix.ELOOP, unix.ENXIO, unix.EPERM, unix.EACCES)
}

func isAny(err error, kinds ...error) bool {
	return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
}

// load opens and reads both copies. It succeeds if at least one is valid.
func (t *Tx) load() (frames [2]frame, err error) {
	t.close()
	valid := t.record.synced
	for i := range frames {
		if frames[i], err = t.loadCopy(i, valid); err != nil {
			return frames, err
		}
		if frames[i] != nil {
			valid = frames[i]
		}
		if file, isReadOnly := t.files[i].(readOnlyFile); isReadOnly {
			t.unwritable = cmp.Or(t.unwritable, file.cause)
		}
	}
	if t.broken[0] != nil && t.broken[1] != nil {
		// One of the two names is always current, for a reader that knows of no spare.
		t.unwritable = cmp.Or(t.unwritable, t.broken[0])
	}
	switch broken := cmp.Or(t.broken[0], t.broken[1]); {
	case frames[0] != nil || frames[1] != nil:
		return frames, nil
	case broken != nil:
		return frames, broken // It may be valid, so the record is not known to be lost.
	case t.files[0] == nil && t.files[1] == nil:
		return frames, ErrMissing
	}
	return frames, ErrDamaged
}

// loadCopy opens copy i under its own name or, while that is broken, as its spare.
func (t *Tx) loadCopy(i int, valid frame) (frame, error) {
	name := t.record.paths[i]
	own, err := t.record.openCopy(name, valid)
	if err != nil && !isBroken(err) {
		return nil, err
	}
	t.files[i], t.broken[i] = own.file, err
	spare, err := t.record.openCopy(t.record.spares[i], valid)
	switch {
	case t.broken[i] != nil:
		t.files[i] = spare.file
		return spare.content, err
	case err != nil && !isBroken(err):
		return nil, err
	case spare.file == nil:
		return own.content, nil
	}

	// The name works again. Should a rename fail or be lost, the next load chooses as this one does.
	if !spare.content.isNewerThan(own.content) {
		spare.close()
		if t.unwritable == nil {
			_ = t.record.keepDamaged(t.record.spares[i])
		}
		return own.content, nil
	}
	own.close()
	if t.files[i] = spare.file; t.unwritable == nil {
		_ = t.record.fs.Rename(t.record.spares[i], name)
	}
	return spare.content, nil
}

// path is the file that copy i is kept in, as of the last load.
func (t *Tx) path(i int) string {
	if t.broken[i] != nil {
		return t.record.spares[i]
	}
	return t.record.paths[i]
}

// openedCopy has no file if there is none, and no content if that is not valid.
type openedCopy struct {
	file    File
	content frame
}

func (r *Record) openCopy(path string, valid frame) (openedCopy, error) {
	file, err := r.fs.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return openedCopy{}, nil
	} else if err != nil {
		return openedCopy{}, err
	}
	return openedCopy{file, readFrame(file, valid)}, nil
}

func (c openedCopy) close() {
	if c.file != nil {
		_ = c.file.Close() // Nothing was written.
	}
}
