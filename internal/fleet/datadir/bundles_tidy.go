package datadir

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/digest"
)

// A bundle's content and its record change in two steps. Whoever takes them holds the bundle's lock, and first
// leaves a marker, so that what a kill leaves between the steps is removed. Without a marker, a file or an object
// that the fleet does not know is never removed: the database may be the wrong one, or from a backup.

const (
	unsettledSuffix = ".unsettled"
	lockFile        = "bundles.lock"
	// lastLock is the highest first byte of a digest. Bundles with the same one share a lock.
	lastLock  = 0xff
	lockRetry = 50 * time.Millisecond
)

func (s *bundleStore) lock(ctx context.Context, sum digest.SHA256) (unlock func(), err error) {
	number, err := strconv.ParseUint(string(sum[:2]), 16, 8)
	if err != nil {
		return nil, err
	}
	return s.lockRange(ctx, int(number), int(number))
}

// lockRange keeps out every other process and replica, until unlock or the end of this process.
func (s *bundleStore) lockRange(ctx context.Context, first, last int) (unlock func(), err error) {
	if s.db.Shared() {
		return s.db.LockContent(ctx, first, last)
	}
	file, err := s.openLockFile()
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = file.Close() } // Nothing was written.
	for {
		err := unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: unix.F_WRLCK, Start: int64(first), Len: int64(last - first + 1)})
		if err == nil {
			return unlock, nil
		}
		if !errors.Is(err, unix.EAGAIN) || ctx.Err() != nil {
			unlock()
			return nil, cmp.Or(ctx.Err(), err)
		}
		time.Sleep(lockRetry)
	}
}

func (s *bundleStore) openLockFile() (*os.File, error) {
	return os.OpenFile(filepath.Join(s.data, lockFile), os.O_RDWR|os.O_CREATE, 0o600)
}

func (s *bundleStore) marker(sum digest.SHA256) string {
	return filepath.Join(s.files.dir, string(sum)+unsettledSuffix)
}

func (s *bundleStore) markUnsettled(sum digest.SHA256) error {
	return os.WriteFile(s.marker(sum), nil, 0o600)
}

// surplus says which copies of a bundle are not needed.
type surplus struct{ file, chunks, object bool }

// surplusOf takes the zero bundle for one that the fleet does not know.
func surplusOf(bundle rollout.Bundle, isUnsettled bool) surplus {
	switch {
	case bundle.SHA256 == "":
		return surplus{file: isUnsettled, chunks: true, object: isUnsettled}
	case bundle.IsDeleted():
		return surplus{file: true, chunks: true, object: isUnsettled || bundle.InBucket}
	case bundle.Damage != "":
		return surplus{} // Any of them may be the last good one.
	case bundle.InBucket:
		return surplus{file: true, chunks: true}
	}
	return surplus{object: isUnsettled}
}

// settle removes the copies that a bundle's record does not call for. It needs the bundle's lock.
// notePlace may be nil, which leaves a deleted bundle on record as in the bucket.
func (s *bundleStore) settle(ctx context.Context, sum digest.SHA256, notePlace service.NotePlace) error {
	records, err := s.records(ctx)
	if err != nil {
		return err
	}
	_, unmarked := os.Stat(s.marker(sum))
	bundle, isUnsettled := records[sum], unmarked == nil
	extra := surplusOf(bundle, isUnsettled)
	var failures []error
	if extra.file {
		failures = append(failures, s.files.remove(ctx, sum))
	}
	if extra.chunks && s.db.Shared() {
		failures = append(failures, s.own.remove(ctx, sum))
	}
	if isUnsettled && s.bucket != nil {
		failures = append(failures, s.bucket.RemoveParts(ctx, fileName(sum)))
	}
	if extra.object && s.bucket != nil {
		err := s.bucket.remove(ctx, sum)
		if err == nil && bundle.InBucket && notePlace != nil {
			err = notePlace(ctx, sum, false)
		}
		failures = append(failures, err)
	}
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	return removeIfThere(s.marker(sum))
}

func (s *bundleStore) Free(ctx context.Context, sum digest.SHA256, notePlace service.NotePlace) error {
	unlock, err := s.lock(ctx, sum)
	if err != nil {
		return err
	}
	defer unlock()
	return s.settle(ctx, sum, notePlace)
}

func (s *bundleStore) Tidy(ctx context.Context, notePlace service.NotePlace) error {
	removeAbandoned(s.data)
	sums, err := s.untidy(ctx)
	for _, sum := range sums {
		err = cmp.Or(err, s.Free(ctx, sum, notePlace))
	}
	return err
}

// untidy lists the bundles that may have a copy too many.
func (s *bundleStore) untidy(ctx context.Context) ([]digest.SHA256, error) {
	sums, markersErr := s.files.sumsWith(unsettledSuffix)
	files, filesErr := s.files.list(ctx)
	records, err := s.records(ctx)
	var chunked []digest.SHA256
	if s.db.Shared() && err == nil {
		chunked, err = s.own.list(ctx)
	}
	if err := cmp.Or(markersErr, filesErr, err); err != nil {
		return nil, err
	}
	sums = append(sums, slices.DeleteFunc(files, func(sum digest.SHA256) bool { return !surplusOf(records[sum], false).file })...)
	sums = append(sums, slices.DeleteFunc(chunked, func(sum digest.SHA256) bool { return !surplusOf(records[sum], false).chunks })...)
	for sum, bundle := range records {
		if s.bucket != nil && surplusOf(bundle, false).object {
			sums = append(sums, sum)
		}
	}
	slices.Sort(sums)
	return slices.Compact(sums), nil
}
