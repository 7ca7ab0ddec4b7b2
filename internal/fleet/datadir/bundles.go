package datadir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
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

	mu     sync.Mutex
	opened map[digest.SHA256]struct{}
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

func (s *bundleStore) Put(ctx context.Context, content io.Reader, want digest.SHA256, accept service.AcceptBundle) error {
	return s.write(upload{content, s.dir}, want, s.maxBytes, func(file io.ReaderAt, sum digest.SHA256, size int64) error {
		if err := accept(file, sum, size); err != nil {
			return err
		}
		return s.share(ctx)(file, sum, size)
	})
}

// keep is Put for a bundle that the fleet has already taken, which may use all of a disk.
func (s *bundleStore) keep(ctx context.Context, content io.Reader, want digest.SHA256) error {
	return s.write(content, want, noLimit, s.share(ctx))
}

// share gives a bundle to the other replicas, if there can be any.
func (s *bundleStore) share(ctx context.Context) service.AcceptBundle {
	return func(file io.ReaderAt, sum digest.SHA256, size int64) error {
		if !s.db.Shared() {
			return nil
		}
		return s.db.PutContent(ctx, sum, io.NewSectionReader(file, 0, size))
	}
}

// write makes a file appear whole and durable under its digest, or not at all.
func (s *bundleStore) write(content io.Reader, want digest.SHA256, limit int64, accept service.AcceptBundle) error {
	file, err := os.CreateTemp(s.dir, partialPattern)
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	hash := sha256.New()
	size, err := io.CopyBuffer(io.MultiWriter(file, hash), io.LimitReader(content, limit+1), make([]byte, 256<<10))
	sum := digest.Sum(hash)
	switch {
	case err != nil:
		return err
	case size > limit:
		return overLimit(limit)
	case size == 0:
		return reason.BadRequest.Because("the bundle is empty")
	case want != "" && sum != want:
		return reason.BadRequest.Because("the bundle's SHA-256 is %s, not %s", sum, want)
	}
	if err := accept(file, sum, size); err != nil {
		return err
	}
	if err := file.Sync(); err != nil {
		return err
	}
	return cmp.Or(os.Rename(file.Name(), s.path(sum)), durable.OS{}.SyncDir(s.dir))
}

func overLimit(limit int64) error {
	return reason.TooLarge.Because("the bundle is over the server's limit of %d bytes", limit).Then("register it by URL, or raise --max-bundle-size")
}

func (s *bundleStore) Open(ctx context.Context, bundle statement.Artifact) (io.ReadSeekCloser, error) {
	defer s.noteOpened(bundle.SHA256) // Not before, or a check would race with the fetch.
	file, damage, err := s.openWhole(bundle)
	if damage != "" && s.db.Shared() {
		if err = s.fetch(ctx, bundle.SHA256); err == nil {
			file, damage, err = s.openWhole(bundle)
		}
	}
	switch {
	case err != nil && !reason.Is(err, reason.BadRequest):
		return nil, err
	case damage != "":
		return nil, reason.NotFound.Because("the server does not hold the content of bundle %s", bundle.SHA256.Short()).Then("upload the bundle")
	}
	return file, nil
}

// fetch copies a bundle out of the database once, however many ask, and goes on if they give up.
func (s *bundleStore) fetch(ctx context.Context, sum digest.SHA256) error {
	done := s.fetches.DoChan(string(sum), func() (any, error) {
		return nil, s.write(s.db.Content(context.WithoutCancel(ctx), sum), sum, noLimit, func(io.ReaderAt, digest.SHA256, int64) error { return nil })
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
