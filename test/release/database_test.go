package release_test

import (
	"database/sql"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "github.com/jackc/pgx/v5/stdlib" // The driver.

	"pawl/test/rig/rigtest"
)

// open connects to the server's database until the test ends.
func (s *server) open() *sql.DB {
	driver, address := "pgx", s.database
	if address == "" {
		driver, address = "sqlite", filepath.Join(s.data, "fleet.db")
	}
	db, err := sql.Open(driver, address)
	rigtest.Must(s.t, err)
	db.SetMaxIdleConns(0)
	s.t.Cleanup(func() { db.Close() })
	return db
}

func (s *server) execute(statements string) {
	s.t.Helper()
	_, err := s.open().Exec(statements)
	rigtest.Must(s.t, err)
}

// query returns the rows in order, each with tabs between its values.
func (s *server) query(query string) (found []string) {
	s.t.Helper()
	rows, err := s.open().Query(query)
	rigtest.Must(s.t, err)
	defer rows.Close()
	for rows.Next() {
		found = append(found, scanRow(s.t, rows))
	}
	rigtest.Must(s.t, rows.Err())
	slices.Sort(found)
	return found
}

func scanRow(t testing.TB, rows *sql.Rows) string {
	columns, err := rows.Columns()
	rigtest.Must(t, err)
	values, places := make([]string, len(columns)), make([]any, len(columns))
	for i := range values {
		places[i] = &values[i]
	}
	rigtest.Must(t, rows.Scan(places...))
	return strings.Join(values, "\t")
}

// tables returns all that the database holds, but for these tables.
func (s *server) tables(except ...string) map[string][]string {
	s.t.Helper()
	names := "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
	if s.database == "" {
		names = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
	}
	all := map[string][]string{}
	for _, table := range s.query(names) {
		if !slices.Contains(except, table) {
			all[table] = s.query("SELECT * FROM " + table)
		}
	}
	return all
}
