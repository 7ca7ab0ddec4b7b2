package datadir

import (
	"context"
	"io"
	"slices"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// minIdle keeps bundles that are all in demand from pushing each other out of a small cache.
const minIdle = 10 * time.Minute

// openCached serves straight from the database what the cache cannot take.
func (s *bundleStore) openCached(ctx context.Context, bundle statement.Artifact) (io.ReadSeekCloser, error) {
	if file, err := openWhole(ctx, s.files, bundle); err == nil {
		return file, nil
	}
	if _, err := s.fetch(ctx, bundle); err != nil {
		return nil, err
	}
	if file, err := openWhole(ctx, s.files, bundle); err == nil {
		return file, nil
	}
	return openWhole(ctx, s.own, bundle)
}

// fetch copies a bundle out of the database once, however many ask, and goes on if they give up.
// uncached is why the disk has not taken it.
func (s *bundleStore) fetch(ctx context.Context, bundle statement.Artifact) (uncached, err error) {
	done := s.fetches.DoChan(string(bundle.SHA256), func() (any, error) {
		ctx := context.WithoutCancel(ctx)
		if damageIn(look(ctx, s.files, bundle)) != "" {
			_ = s.files.remove(ctx, bundle.SHA256) // It may be missing.
		}
		if full := s.makeRoom(ctx, bundle.Size, minIdle); full != nil {
			return full, nil //nolint:nilerr // A full cache is an answer, and no failure.
		}
		readErr, writeErr := transfer(ctx, bundle, s.own, s.files)
		if readErr == nil && writeErr == nil {
			s.noteShared(bundle.SHA256)
		}
		return writeErr, readErr
	})
	select {
	case result := <-done:
		uncached, _ = result.Val.(error)
		return uncached, result.Err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// cachedBytes is the room that the cache could give up.
func (s *bundleStore) cachedBytes() (total int64) {
	if !s.db.Shared() {
		return 0
	}
	sums, _ := s.files.sumsWith(bundleSuffix) // Then it counts as none.
	for _, sum := range sums {
		stamp, _ := s.files.stamp(context.Background(), sum)
		total += stamp.Size
	}
	return total
}

// makeRoom is checkFits, after dropping from the cache what has been idle for so long, the longest first.
func (s *bundleStore) makeRoom(ctx context.Context, size int64, idle time.Duration) error {
	full := checkFits(s.files.dir, size)
	if full == nil || checkFits(s.files.dir, size-s.cachedBytes()) != nil {
		return full
	}
	sums, _ := s.files.list(ctx) // Then there is nothing to drop.
	sums = slices.DeleteFunc(sums, func(sum digest.SHA256) bool { return time.Since(s.lastUsed(sum)) < idle })
	if len(sums) == 0 {
		return full
	}
	records, err := s.records(ctx)
	if err != nil {
		return err
	}
	slices.SortFunc(sums, func(a, b digest.SHA256) int { return s.lastUsed(a).Compare(s.lastUsed(b)) })
	for _, sum := range sums {
		// A file that the fleet does not know is no cache, and one that it knows may be the last good copy.
		if bundle, known := records[sum]; !known || !s.isCached(bundle) || s.checkShared(ctx, bundle.Artifact, idleRecheck) != nil {
			continue
		}
		_ = s.files.remove(ctx, sum) // The next may make the room.
		if full = checkFits(s.files.dir, size); full == nil {
			break
		}
	}
	return full
}

func (s *bundleStore) lastUsed(sum digest.SHA256) time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.usedAt[sum]
}
