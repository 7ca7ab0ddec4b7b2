package sqlstore

import (
	"cmp"
	"context"
	"database/sql"
	"embed"
	"io/fs"
	"strings"
	"time"

	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

// migrationFiles only ever gain a file: one that has been released never changes.
//
//go:embed migrations/*.sql
var migrationFiles embed.FS

// conversions are what SQL cannot do of a migration, by its number.
var conversions = map[int]func(t *tx, now time.Time) error{2: (*tx).upgradeFromSchema1}

// migration is how one database takes the migrations.
type migration struct {
	dialect goose.Dialect
	words   *strings.Replacer
	// locked makes replicas that start together take turns.
	locked bool
}

// LatestSchema is the version that Open brings a database to.
func LatestSchema() int {
	names, _ := fs.Glob(migrationFiles, "migrations/*.sql") // Only a bad pattern fails.
	return len(names)
}

func (s *Store) migrate(ctx context.Context, upTo int) error {
	how := s.dialect.migration()
	names, err := fs.Glob(migrationFiles, "migrations/*.sql")
	if err != nil {
		return err
	}
	steps := make([]*goose.Migration, len(names))
	for i, name := range names {
		script, err := migrationFiles.ReadFile(name)
		if err != nil {
			return err
		}
		steps[i] = goose.NewGoMigration(int64(i+1), &goose.GoFunc{RunTx: func(ctx context.Context, inner *sql.Tx) error {
			t := &tx{ctx: ctx, sql: inner, store: s, pool: new(pool)}
			// A server of the older schema may still be writing.
			if s.dialect.lock(t); t.err != nil {
				return t.err
			}
			if _, err := inner.ExecContext(ctx, how.words.Replace(string(script))); err != nil || conversions[i+1] == nil {
				return err
			}
			return conversions[i+1](t, time.Now().UTC().Truncate(time.Millisecond))
		}}, nil)
	}
	options := []goose.ProviderOption{goose.WithGoMigrations(steps...), goose.WithDisableGlobalRegistry(true), goose.WithTableName("migrations")}
	if how.locked {
		locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 600))
		if err != nil {
			return err
		}
		options = append(options, goose.WithSessionLocker(locker))
	}
	provider, err := goose.NewProvider(how.dialect, s.writes.db, nil, options...)
	if err != nil {
		return err
	}
	// Up takes no lock and writes nothing if nothing is to do, so a replica can start on a standby.
	if upTo == len(steps) {
		_, err = provider.Up(ctx)
	} else {
		_, err = provider.UpTo(ctx, int64(upTo))
	}
	if err != nil {
		return err
	}
	version, err := provider.GetDBVersion(ctx)
	return cmp.Or(err, checkKnown(int(version)))
}
