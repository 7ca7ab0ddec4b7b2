package download

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"

	"pawl/internal/platform/durable"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// writebackBytes is how much is written before the kernel is asked to start
// storing it, so that the last sync has little left to do.
const writebackBytes = 4 << 20

// position is how far a file has been written and hashed.
type position struct {
	size int64
	hash hash.Hash
}

// partial is the start of a bundle. Its file exists only once it has a byte.
type partial struct {
	position
	file *os.File
	// flushed is where writeback was last started.
	flushed int64
	// unsound is set once a sync has failed, which the next need not tell again.
	unsound bool
}

func emptyPartial() *partial { return &partial{position: position{hash: sha256.New()}} }

func (p *partial) digest() digest.SHA256 { return digest.Sum(p.hash) }

// snapshot is a position to rewind to.
func (p *partial) snapshot() (position, error) {
	cloner, ok := p.hash.(hash.Cloner)
	if !ok {
		return position{}, errors.ErrUnsupported
	}
	clone, err := cloner.Clone()
	return position{p.size, clone}, err
}

// intact reports whether the file at path is still what was hashed.
func (p *partial) intact(path string) bool {
	if p.file == nil {
		return false
	}
	own, ownErr := p.file.Stat()
	named, err := os.Stat(path)
	return ownErr == nil && err == nil && os.SameFile(own, named) && own.Size() == p.size
}

// loadPartial picks up what an earlier try or process left.
func (t *transfer) loadPartial(ctx context.Context) error {
	path := t.cache.path(t.SHA256, partialSuffix)
	if t.partial != nil && t.partial.intact(path) {
		return nil
	}
	t.closePartial()
	t.partial = emptyPartial()
	err := t.modify(ctx, func() (err error) {
		if _, err := os.Stat(t.cache.options.Dir); errors.Is(err, fs.ErrNotExist) {
			return durable.OS{}.MkdirAll(t.cache.options.Dir)
		}
		if t.partial.file, err = os.OpenFile(path, os.O_RDWR, 0); errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	if err != nil || t.partial.file == nil {
		return t.diskProblem(err)
	}
	if t.partial.size, err = hashFile(ctx, t.partial.hash, t.partial.file); err != nil || t.partial.size > t.Size {
		return t.discardPartial(ctx)
	}
	t.partial.flushed = t.partial.size
	return nil
}

func (t *transfer) append(ctx context.Context, chunk []byte) error {
	if len(chunk) == 0 {
		return nil
	}
	p := t.partial
	err := t.modify(ctx, func() (err error) {
		if p.file == nil {
			if p.file, err = os.OpenFile(t.cache.path(t.SHA256, partialSuffix), os.O_RDWR|os.O_CREATE|os.O_TRUNC, 0o600); err != nil {
				return err
			}
		}
		_, err = p.file.WriteAt(chunk, p.size)
		return err
	})
	if err != nil {
		return t.diskProblem(err)
	}
	p.hash.Write(chunk)
	p.size += int64(len(chunk))
	if p.size-p.flushed < writebackBytes {
		return nil
	}
	// Only a hint: the sync at the end reports any failure.
	_ = unix.SyncFileRange(int(p.file.Fd()), p.flushed, p.size-p.flushed, unix.SYNC_FILE_RANGE_WRITE)
	p.flushed = p.size
	return t.checkSpace()
}

func (t *transfer) rewind(ctx context.Context, to position) error {
	if to.size == 0 {
		return t.discardPartial(ctx)
	}
	t.partial.position, t.partial.flushed = to, to.size
	return t.diskProblem(t.modify(ctx, func() error { return t.partial.file.Truncate(to.size) }))
}

func (t *transfer) discardPartial(ctx context.Context) error {
	t.closePartial()
	t.partial = emptyPartial()
	return t.remove(ctx, partialSuffix)
}

func (t *transfer) remove(ctx context.Context, suffix string) error {
	return t.diskProblem(t.modify(ctx, func() error { return os.RemoveAll(t.cache.path(t.SHA256, suffix)) }))
}

func (t *transfer) closePartial() {
	if t.partial != nil && t.partial.file != nil {
		_ = t.partial.file.Close() // Whatever is kept is hashed again, or was synced.
	}
	t.partial = nil
}

// promote makes the finished file durable under its final name. It is closed
// first, because RAUC refuses a bundle that anyone has open for writing.
func (t *transfer) promote(ctx context.Context) (fs.FileInfo, error) {
	err := t.partial.file.Sync()
	if t.partial.unsound {
		err = cmp.Or(err, error(unix.EIO))
	}
	if err != nil {
		// What reads back now need not be what the disk holds.
		t.settle()
		_ = t.discardPartial(ctx)
		return nil, retryError{reason.Of(t.diskProblem(err)), refetchBackoff(t.Size)}
	}
	complete, err := t.partial.file.Stat()
	t.closePartial()
	if err == nil {
		err = t.modify(ctx, func() error {
			return os.Rename(t.cache.path(t.SHA256, partialSuffix), t.cache.path(t.SHA256, completeSuffix))
		})
	}
	if err == nil {
		err = durable.OS{}.SyncDir(t.cache.options.Dir)
	}
	return complete, t.diskProblem(err)
}

// verifyComplete checks a bundle that is in the cache already. It returns nil if
// there is none, or none any more because it was damaged.
func (t *transfer) verifyComplete(ctx context.Context) (fs.FileInfo, error) {
	file, err := os.Open(t.cache.path(t.SHA256, completeSuffix))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, t.diskProblem(err)
	}
	defer file.Close()
	sum := sha256.New()
	size, err := hashFile(ctx, sum, file)
	if err != nil || digest.Sum(sum) != t.SHA256 {
		return nil, t.remove(ctx, completeSuffix)
	}
	if size != t.Size {
		return nil, retryError{reason.BundleMismatch.Because("bundle %s has %d bytes, not the %d that the intent says", t.SHA256.Short(), size, t.Size), refetchBackoff(t.Size)}
	}
	// The process that renamed it may have been killed before it synced.
	complete, err := file.Stat()
	return complete, t.diskProblem(errors.Join(err, file.Sync(), durable.OS{}.SyncDir(t.cache.options.Dir)))
}

func hashFile(ctx context.Context, sum hash.Hash, file *os.File) (size int64, err error) {
	chunk := make([]byte, chunkBytes)
	for ctx.Err() == nil {
		n, err := file.Read(chunk)
		sum.Write(chunk[:n])
		size += int64(n)
		if errors.Is(err, io.EOF) {
			return size, nil
		} else if err != nil {
			return size, err
		}
	}
	return size, ctx.Err()
}

func (t *transfer) checkSpace() error {
	t.cache.disk.Lock()
	t.cache.makeRoom(t.Size - t.partial.size)
	t.cache.disk.Unlock()
	free, err := t.cache.freeBytes(t.cache.options.Dir)
	if err != nil {
		return t.diskProblem(err)
	}
	if missing := t.Size - t.partial.size; missing > 0 && free-missing < t.cache.options.KeepFreeBytes {
		return retryError{t.noSpace(), localBackoff}
	}
	return nil
}

func (t *transfer) noSpace() *reason.Reason {
	return reason.CacheFull.Because("%s has no room for a bundle of %d bytes with %d to spare", t.cache.options.Dir, t.Size, t.cache.options.KeepFreeBytes)
}

func (t *transfer) diskProblem(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
		return t.noSpace()
	}
	return reason.CacheUnwritable.Because("the bundle cache: %v", err)
}

// freeBytes leaves out the blocks reserved for root, which are the last resort
// of the device's records.
func freeBytes(dir string) (int64, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return 0, &fs.PathError{Op: "statfs", Path: dir, Err: err}
	}
	return int64(stat.Bavail * uint64(stat.Frsize)), nil
}
