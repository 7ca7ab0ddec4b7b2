package datadir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sync/singleflight"

	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

const (
	bundleDir      = "bundles"
	partialPattern = "partial-*"
)

// bundleStore is a service.BundleStore of files named by their digests. Where replicas
// share a database, the bytes are in it too, and each replica's files are only a cache.
type bundleStore struct {
	dir      string
	db       *sqlstore.Store
	maxBytes int64
	fetches  singleflight.Group
}

func makeBundleDir(data string) error { return durable.OS{}.MkdirAll(filepath.Join(data, bundleDir)) }

func newBundleStore(data string, db *sqlstore.Store, maxBytes int64) *bundleStore {
	s := &bundleStore{dir: filepath.Join(data, bundleDir), db: db, maxBytes: maxBytes}
	abandoned, _ := filepath.Glob(filepath.Join(s.dir, partialPattern)) // They only take up room.
	for _, path := range abandoned {
		if info, err := os.Stat(path); err == nil && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(path)
		}
	}
	return s
}

func (s *bundleStore) path(sum digest.SHA256) string {
	return filepath.Join(s.dir, string(sum)+".raucb")
}

func (s *bundleStore) CheckSize(size int64) error {
	if size > s.maxBytes {
		return overLimit(s.maxBytes)
	}
	return checkFits(s.dir, size)
}

func (s *bundleStore) Put(ctx context.Context, content io.Reader, want digest.SHA256) (digest.SHA256, int64, error) {
	return s.keep(ctx, upload{content, s.dir}, want)
}

// keep is Put for a bundle that the fleet has already taken, which may use all of a disk.
func (s *bundleStore) keep(ctx context.Context, content io.Reader, want digest.SHA256) (digest.SHA256, int64, error) {
	sum, size, err := s.write(content, want, s.maxBytes)
	if err != nil || !s.db.Shared() {
		return sum, size, err
	}
	file, err := os.Open(s.path(sum))
	if err != nil {
		return "", 0, err
	}
	defer file.Close()
	return sum, size, s.db.PutContent(ctx, sum, file)
}

// write makes a file appear whole and durable under its digest, or not at all.
func (s *bundleStore) write(content io.Reader, want digest.SHA256, limit int64) (sum digest.SHA256, size int64, err error) {
	file, err := os.CreateTemp(s.dir, partialPattern)
	if err != nil {
		return "", 0, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	hash := sha256.New()
	size, err = io.CopyBuffer(io.MultiWriter(file, hash), io.LimitReader(content, limit+1), make([]byte, 256<<10))
	switch sum = digest.Sum(hash); {
	case err != nil:
	case size > limit:
		err = overLimit(limit)
	case size == 0:
		err = reason.BadRequest.Because("the bundle is empty")
	case want != "" && sum != want:
		err = reason.BadRequest.Because("the bundle's SHA-256 is %s, not %s", sum, want)
	default:
		if err = file.Sync(); err == nil {
			err = cmp.Or(os.Rename(file.Name(), s.path(sum)), durable.OS{}.SyncDir(s.dir))
		}
	}
	return sum, size, err
}

func overLimit(limit int64) error {
	return reason.TooLarge.Because("the bundle is over the server's limit of %d bytes", limit).Then("register it by URL, or raise --max-bundle-size")
}

func (s *bundleStore) Open(ctx context.Context, sum digest.SHA256) (io.ReadSeekCloser, error) {
	file, err := os.Open(s.path(sum))
	if errors.Is(err, fs.ErrNotExist) && s.db.Shared() {
		if err = s.fetch(ctx, sum); err == nil {
			file, err = os.Open(s.path(sum))
		}
	}
	if errors.Is(err, fs.ErrNotExist) || reason.Is(err, reason.BadRequest) {
		return nil, reason.NotFound.Because("the server does not hold the content of bundle %s", sum.Short()).Then("upload the bundle")
	}
	if err != nil {
		return nil, err
	}
	return file, nil
}

// fetch copies a bundle out of the database once, however many ask, and goes on if they give up.
func (s *bundleStore) fetch(ctx context.Context, sum digest.SHA256) error {
	done := s.fetches.DoChan(string(sum), func() (any, error) {
		_, _, err := s.write(s.db.Content(context.WithoutCancel(ctx), sum), sum, noLimit)
		return nil, err
	})
	select {
	case result := <-done:
		return result.Err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// noLimit is for a bundle that the fleet has already taken.
const noLimit = 1 << 62
