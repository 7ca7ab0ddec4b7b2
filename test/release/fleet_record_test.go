package release_test

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/jackc/pgx/v5"
	_ "modernc.org/sqlite" // The driver.

	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// recordFleet replaces testdata/fleet. It runs only the release's programs.
func recordFleet(t *testing.T) {
	release := released(t)
	fleettest.RequirePostgres(t)
	rigtest.Must(t, os.RemoveAll(fleetDir))

	s := newStory(t, "", rootKeyFile)
	s.play(backupDir)
	writeFile(t, clientsFile, append(encode(t, s.clients(), jsontext.WithIndent("\t")), '\n'))
	s.stop()
	rigtest.Must(t, os.CopyFS(liveDir, os.DirFS(s.data)))
	vacuum(t, liveDir)
	vacuum(t, backupDir)
	writeFile(t, dumpFile, dumpAsPostgres(t, release))

	awaitNextSecond(t)
	live := askLive(t, release, "")
	live.write(t, liveAnswers, "What the release answers on a copy of live, or of live.sql.")
	frozen, handedOver := askRestored(t, release, "")
	frozen.unlike(live).write(t, frozenAnswers, "What the release answers after a restore of backup, where that is not as in live.txtar.")
	handedOver.write(t, handedOverAnswers, "What the release tells each device after that restore, a handover and a resume of each paused campaign.")

	// One recording serves both databases only if the release agrees with itself.
	askLive(t, release, fleettest.Postgres(t)).mustMatch(t, live)
	frozenToo, handedOverToo := askRestored(t, release, fleettest.Postgres(t))
	frozenToo.mustMatch(t, frozen)
	handedOverToo.mustMatch(t, handedOver)
}

func openSQLite(t *testing.T, dir string) *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(dir, "fleet.db"))
	rigtest.Must(t, err)
	return db
}

func vacuum(t *testing.T, dir string) {
	db := openSQLite(t, dir)
	_, err := db.Exec("VACUUM")
	rigtest.Must(t, err)
	rigtest.Must(t, db.Close())
}

// dumpAsPostgres returns the live database as PostgreSQL would hold it. The release
// can move a fleet only by a restore, which freezes it. So its restore makes the
// schema and stores the bundles, and the other tables then get the live rows.
func dumpAsPostgres(t *testing.T, release programs) []byte {
	s := &server{t: t, programs: release, database: fleettest.Postgres(t)}
	s.operate("restore", copyOf(t, backupDir), "--data", t.TempDir())
	from := openSQLite(t, copyOf(t, liveDir))
	defer from.Close()
	to, err := pgx.Connect(t.Context(), s.database)
	rigtest.Must(t, err)
	defer to.Close(t.Context())

	rows, err := to.Query(t.Context(), "SELECT tablename FROM pg_tables WHERE schemaname = 'public' AND tablename NOT IN ('migrations', 'bundle_chunks')")
	rigtest.Must(t, err)
	tables, err := pgx.CollectRows(rows, pgx.RowTo[string])
	rigtest.Must(t, err)
	for _, table := range tables {
		copyTable(t, from, to, table)
	}

	dump, err := exec.Command("pg_dump", "--no-owner", "--rows-per-insert=1000", s.database).Output()
	rigtest.Must(t, err)
	// Comments, psql's own commands and settings tie a dump to one version of PostgreSQL.
	return regexp.MustCompile(`(?m)^(--.*|\\.*|SET .*|SELECT pg_catalog.set_config.*|)\n`).ReplaceAll(dump, nil)
}

func copyTable(t *testing.T, from *sql.DB, to *pgx.Conn, table string) {
	_, err := to.Exec(t.Context(), "TRUNCATE "+table)
	rigtest.Must(t, err)
	rows, err := from.Query("SELECT * FROM " + table)
	rigtest.Must(t, err)
	defer rows.Close()
	columns, err := rows.Columns()
	rigtest.Must(t, err)
	var copied [][]any
	for rows.Next() {
		values, places := make([]any, len(columns)), make([]any, len(columns))
		for i := range values {
			places[i] = &values[i]
		}
		rigtest.Must(t, rows.Scan(places...))
		copied = append(copied, values)
	}
	rigtest.Must(t, rows.Err())
	_, err = to.CopyFrom(t.Context(), pgx.Identifier{table}, columns, pgx.CopyFromRows(copied))
	rigtest.Must(t, err)
}
