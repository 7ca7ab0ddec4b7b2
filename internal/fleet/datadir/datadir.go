// Package datadir is a fleet at rest: a directory with its database and its bundles, unless
// PostgreSQL or a bucket holds them. It opens a service on one, backs it up and restores it.
package datadir

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

	"pawl/internal/fleet/bucket"
	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/wire/reason"
)

// DatabaseFile is the name of the SQLite database in a data directory.
const DatabaseFile = "fleet.db"

// DefaultMaxBundleBytes bounds an upload.
const DefaultMaxBundleBytes = 16 << 30

// Options say where a fleet is kept. Only Data is required.
type Options struct {
	// Data is the directory for bundles and, unless Database is set, the SQLite database.
	Data string
	// Database is a PostgreSQL URL.
	Database string
	// Bucket takes the bundles that are uploaded, if it has a URL.
	Bucket bucket.Options
	// IgnoreBundles is for work that opens none, and so needs no bucket.
	IgnoreBundles  bool
	MaxBundleBytes int64
	Service        service.Options
}

// Open returns the fleet's service, as service.New does. It makes the directory and the database if need be.
func Open(ctx context.Context, options Options) (*service.Service, error) {
	opened, _, err := open(ctx, options)
	return opened, err
}

func open(ctx context.Context, options Options) (*service.Service, *bundleStore, error) {
	named, err := options.bucket()
	if err != nil {
		return nil, nil, err
	}
	if options.Database == "" {
		under := &disk{dir: options.Data}
		options.Service.Disk = under
		// SQLite needs a little room even to read, and a pause needs a server.
		if left := spaceOf(options.Data); left.free < left.floor() {
			defer under.UseReserve()()
		}
	}
	db, err := options.open(ctx)
	if err != nil {
		return nil, nil, err
	}
	removeAbandoned(options.Data)
	bundles := newBundleStore(options, db, named)
	if !db.Shared() {
		// So it is the server's, whoever runs a command later. A failure shows when the lock is needed.
		if file, err := bundles.openLockFile(); err == nil {
			_ = file.Close()
		}
	}
	if !options.IgnoreBundles {
		err = bundles.checkBucket(ctx)
	}
	var opened *service.Service
	if err == nil {
		opened, err = service.New(ctx, db, bundles, options.Service)
	}
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return opened, bundles, nil
}

// bucket is nil unless the options name one.
func (o Options) bucket() (named *bucket.Bucket, err error) {
	if o.Bucket.URL != "" {
		named, err = bucket.New(o.Bucket)
	}
	return named, err
}

// checkIsCurrent refuses a database that opening would change.
func (o Options) checkIsCurrent(ctx context.Context) error {
	switch present, schema, err := o.peek(ctx); {
	case err != nil:
		return err
	case !present.Exists():
		return store.ErrNoFleet
	case present.IsBackup:
		return reason.BadDatabase.Because("%s is a backup", o.Data).Then("name the server's data directory")
	case schema < sqlstore.LatestSchema():
		return reason.BadDatabase.Because("the database is that of an older release").Then("upgrade the server first")
	}
	return nil
}

// CheckExists refuses a data directory without a database, where opening would make one.
func (o Options) CheckExists() error {
	if _, err := os.Stat(o.address()); o.Database == "" && err != nil {
		return reason.BadDatabase.Because("no fleet is in %s: %v", o.Data, err).Then("check --data and --database")
	}
	return nil
}

// CheckEmpty refuses a database that holds a fleet, and leaves it as it is.
func (o Options) CheckEmpty(ctx context.Context) error {
	present, _, err := o.peek(ctx)
	if err == nil && present.Exists() {
		return reason.WrongState.Because("the database already holds fleet %s", present.State.Trust.Domain).Then("name an empty one")
	}
	return err
}

// peek reads a database's authority and the version of its schema, and changes nothing. Both are zero if it has none.
func (o Options) peek(ctx context.Context) (authority store.Authority, schema int, err error) {
	if err := o.check(); err != nil || o.CheckExists() != nil {
		return authority, 0, err
	}
	db, schema, err := sqlstore.OpenAsIs(ctx, o.address())
	if err != nil {
		return authority, 0, err
	}
	if schema > 0 {
		err = db.Read(ctx, func(tx store.Tx) (err error) {
			authority, err = tx.Authority()
			return err
		})
	}
	return authority, schema, errors.Join(err, db.Close())
}

func (o Options) open(ctx context.Context) (*sqlstore.Store, error) {
	present, schema, err := o.peek(ctx)
	if err != nil {
		return nil, err
	}
	if present.IsBackup && schema < sqlstore.LatestSchema() {
		return nil, reason.BadDatabase.Because("%s is a backup by an older release, which could not read it after a migration", o.Data).
			Then("pawl-fleet restore it into another directory")
	}
	// From here on, a backup's database changes.
	if present.IsBackup && o.Database == "" {
		if err := verifyDatabase(o.Data, o.address()); err != nil {
			return nil, err
		}
		if err := removeIfThere(filepath.Join(o.Data, checksumFile)); err != nil {
			return nil, err
		}
	}
	if err := makeBundleDir(o.Data); err != nil {
		return nil, reason.BadConfig.Because("the data directory: %v", err).Then("choose another directory")
	}
	return sqlstore.Open(ctx, o.address())
}

func (o Options) check() error {
	switch {
	case o.Data == "":
		return reason.Usage.Because("the data directory is not named")
	case o.Database != "" && !sqlstore.IsPostgres(o.Database):
		return reason.Usage.Because("the database must be a URL that starts with postgres://").Then("leave it out to use SQLite in the data directory")
	}
	return nil
}

func (o Options) address() string { return cmp.Or(o.Database, filepath.Join(o.Data, DatabaseFile)) }
