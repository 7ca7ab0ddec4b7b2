package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"pawl/internal/fleet/store"
)

// IsPostgres tells the URL of a PostgreSQL database from the path of a SQLite file.
func IsPostgres(address string) bool {
	return strings.HasPrefix(address, "postgres://") || strings.HasPrefix(address, "postgresql://")
}

// Open opens the database at a PostgreSQL URL or a SQLite file's path, and brings its schema up to date.
func Open(ctx context.Context, address string) (*Store, error) {
	return OpenAt(ctx, address, LatestSchema())
}

// OpenAt is Open for a schema of this version.
func OpenAt(ctx context.Context, address string, version int) (*Store, error) {
	s, err := connect(address)
	if err != nil {
		return nil, err
	}
	if err := s.migrate(ctx, version); err != nil {
		return nil, errors.Join(store.Failure(err), s.Close())
	}
	return s, nil
}

// OpenAsIs leaves the schema alone, and returns its version, which is zero in an empty database.
// An older one serves only to be copied, and for its authority and its bundles' content.
func OpenAsIs(ctx context.Context, address string) (s *Store, version int, err error) {
	if s, err = connect(address); err != nil {
		return nil, 0, err
	}
	if err := s.read(ctx, func(t *tx) error {
		version = t.schemaVersion()
		return store.Failure(checkKnown(version))
	}); err != nil {
		return nil, 0, errors.Join(err, s.Close())
	}
	return s, version, nil
}

func connect(address string) (*Store, error) {
	open := openSQLite
	if IsPostgres(address) {
		open = openPostgres
	}
	s, err := open(address)
	return s, store.Failure(err)
}

func (t *tx) schemaVersion() (version int) {
	exists := "SELECT 1 FROM sqlite_schema WHERE name = 'migrations'"
	if t.store.Shared() {
		exists = "SELECT 1 FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'migrations'"
	}
	if len(column[int](t, exists)) > 0 {
		for scan := range t.rows("SELECT coalesce(max(version_id), 0) FROM migrations") {
			scan(&version)
		}
	}
	return version
}

func checkKnown(version int) error {
	if version > LatestSchema() {
		return fmt.Errorf("its schema has version %d, and this pawl-fleet knows only up to %d: run a newer one", version, LatestSchema())
	}
	return nil
}
