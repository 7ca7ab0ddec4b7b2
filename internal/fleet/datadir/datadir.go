// Package datadir is a fleet at rest: a directory with its bundles and, unless PostgreSQL
// holds it, its database. It opens a service on one, backs it up and restores it.
package datadir

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"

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
	Database       string
	MaxBundleBytes int64
	Service        service.Options
}

// Open returns the fleet's service, as service.New does. It makes the directory and the database if need be.
func Open(ctx context.Context, options Options) (*service.Service, error) {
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
		return nil, err
	}
	bundles := newBundleStore(options.Data, db, cmp.Or(options.MaxBundleBytes, DefaultMaxBundleBytes))
	opened, err := service.New(ctx, db, bundles, options.Service)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return opened, nil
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
