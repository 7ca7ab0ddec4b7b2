package datadir

import (
	"cmp"
	"context"
	"crypto/sha256"
	"io"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"pawl/internal/fleet/bucket"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// ticksPerStamp is how seldom a bucket is asked about one bundle.
const ticksPerStamp = 5

var errNoBucket = reason.BucketUnusable.Because("the fleet keeps bundles in a bucket, and none is named").Then("add --s3-url, with its access key and secret")

// bundleStore is a service.BundleStore. Each bundle has one home, which its record names: the bucket, or else the
// server's own storage. That is PostgreSQL, of which each replica's files are only a cache, or on SQLite the files.
type bundleStore struct {
	data  string
	db    *sqlstore.Store
	files directory
	own   place
	// bucket is nil unless one is named.
	bucket   *objects
	maxBytes int64
	logger   *slog.Logger
	fetches  singleflight.Group

	mu     sync.Mutex
	opened map[digest.SHA256]struct{}
	// usedAt is when each bundle was last opened, and sharedAt when its copy in PostgreSQL was last found whole.
	usedAt, sharedAt map[digest.SHA256]time.Time
}

// newBundleStore takes the bucket that the options name, or nil.
func newBundleStore(options Options, db *sqlstore.Store, named *bucket.Bucket) *bundleStore {
	s := &bundleStore{
		data: options.Data, db: db, files: serverFiles(options.Data), maxBytes: cmp.Or(options.MaxBundleBytes, DefaultMaxBundleBytes),
		logger: cmp.Or(options.Service.Logger, slog.New(slog.DiscardHandler)),
		opened: map[digest.SHA256]struct{}{}, usedAt: map[digest.SHA256]time.Time{}, sharedAt: map[digest.SHA256]time.Time{},
	}
	if s.own = s.files; db.Shared() {
		s.own = database{db}
	}
	if named != nil {
		s.bucket = &objects{Bucket: named, stampLifetime: ticksPerStamp * cmp.Or(options.Service.Tick, time.Second)}
	}
	return s
}

func (s *bundleStore) home(inBucket bool) (place, error) {
	switch {
	case !inBucket:
		return s.own, nil
	case s.bucket == nil:
		return nil, errNoBucket
	}
	return s.bucket, nil
}

// places lists all that may have a copy, the nearest first.
func (s *bundleStore) places() []place {
	all := []place{s.files}
	if s.db.Shared() {
		all = append(all, s.own)
	}
	if s.bucket != nil {
		all = append(all, s.bucket)
	}
	return all
}

func (s *bundleStore) isCached(bundle rollout.Bundle) bool { return s.db.Shared() && !bundle.InBucket }

func recordsOf(ctx context.Context, db store.Store) (bundles []rollout.Bundle, err error) {
	err = db.Read(ctx, func(tx store.Tx) (err error) {
		bundles, err = tx.Bundles()
		return err
	})
	return bundles, err
}

// records reads the database, which a replica's memory may be behind.
func (s *bundleStore) records(ctx context.Context) (map[digest.SHA256]rollout.Bundle, error) {
	bundles, err := recordsOf(ctx, s.db)
	records := map[digest.SHA256]rollout.Bundle{}
	for _, bundle := range bundles {
		records[bundle.SHA256] = bundle
	}
	return records, err
}

// checkBucket refuses a mistake in setting up. Once the fleet depends on the bucket, its outage stops no server: a pause needs one.
func (s *bundleStore) checkBucket(ctx context.Context) error {
	records, err := s.records(ctx)
	if err != nil {
		return err
	}
	inUse := false
	for _, bundle := range records {
		inUse = inUse || bundle.InBucket && bundle.IsServed()
	}
	if s.bucket == nil {
		_, err := s.home(inUse)
		return err
	}
	if err = s.bucket.Check(ctx); err != nil && inUse {
		s.logger.Error("cannot use the bucket, so devices must wait for its bundles", "error", err)
		return nil
	}
	return err
}

func (s *bundleStore) CheckSize(size int64) error {
	if size > s.maxBytes {
		return overLimit(s.maxBytes)
	}
	return checkFits(s.files.dir, size-s.cachedBytes())
}

func overLimit(limit int64) error {
	return reason.TooLarge.Because("the bundle is over the server's limit of %d bytes", limit).Then("register it by URL, or raise --max-bundle-size")
}

func (s *bundleStore) Put(ctx context.Context, content io.Reader, want digest.SHA256, accept service.AcceptBundle, save func(inBucket bool) error) error {
	file, err := newPartialFile(s.files.dir)
	if err != nil {
		return err
	}
	defer file.discard()
	bundle, err := s.receive(ctx, file, content, want)
	if err != nil {
		return err
	}
	if err := accept(file, bundle.SHA256, bundle.Size); err != nil {
		return err
	}
	unlock, err := s.lock(ctx, bundle.SHA256)
	if err != nil {
		return err
	}
	defer unlock()
	if err := s.markUnsettled(bundle.SHA256); err != nil {
		return err
	}
	if err = s.keep(ctx, file, bundle); err == nil {
		err = save(s.bucket != nil)
	}
	// What this leaves, Tidy takes.
	_ = s.settle(context.WithoutCancel(ctx), bundle.SHA256, nil)
	return err
}

func (s *bundleStore) receive(ctx context.Context, file io.Writer, content io.Reader, want digest.SHA256) (statement.Artifact, error) {
	hash := sha256.New()
	content = upload{content, func(size int64) error { return s.makeRoom(ctx, size, 0) }}
	size, err := io.CopyBuffer(io.MultiWriter(file, hash), io.LimitReader(content, s.maxBytes+1), make([]byte, copyBytes))
	sum := digest.Sum(hash)
	switch {
	case err != nil:
	case size > s.maxBytes:
		err = overLimit(s.maxBytes)
	case size == 0:
		err = reason.BadRequest.Because("the bundle is empty")
	case want != "" && sum != want:
		err = reason.BadRequest.Because("the bundle's SHA-256 is %s, not %s", sum, want)
	}
	return statement.Artifact{SHA256: sum, Size: size}, err
}

// keep takes an upload to its home.
func (s *bundleStore) keep(ctx context.Context, file partial, bundle statement.Artifact) error {
	content := io.NewSectionReader(file, 0, bundle.Size)
	if s.bucket != nil {
		return s.bucket.put(ctx, bundle, content)
	}
	if s.db.Shared() {
		if err := s.own.put(ctx, bundle, content); err != nil {
			return err
		}
		s.noteShared(bundle.SHA256)
	}
	return file.keepAs(s.files.path(bundle.SHA256))
}

func (s *bundleStore) Open(ctx context.Context, bundle rollout.Bundle) (io.ReadSeekCloser, error) {
	defer s.noteOpened(bundle.SHA256) // Not before, or a check would race with the fetch.
	content, err := s.open(ctx, bundle)
	if damageIn(err) != "" {
		return nil, reason.NotFound.Because("the server does not hold the content of bundle %s", bundle.SHA256.Short()).Then("upload the bundle")
	}
	return content, err
}

func (s *bundleStore) open(ctx context.Context, bundle rollout.Bundle) (io.ReadSeekCloser, error) {
	home, err := s.home(bundle.InBucket)
	switch {
	case err != nil:
		return nil, err
	case s.isCached(bundle):
		return s.openCached(ctx, bundle.Artifact)
	case bundle.InBucket && s.Stamp(ctx, bundle).Size == bundle.Size:
		return home.open(ctx, bundle.Artifact)
	}
	return openWhole(ctx, home, bundle.Artifact)
}
