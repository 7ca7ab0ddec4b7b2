package sqlstore

import (
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"pawl/test/rig/rigtest"
)

func openFile(t *testing.T, path string) *Store {
	s, err := Open(t.Context(), path)
	rigtest.Must(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func run(t *testing.T, s *Store, statement string) {
	t.Helper()
	rigtest.Must(t, s.write(t.Context(), func(t *tx) error { t.exec(statement); return nil }))
}

func texts(t *testing.T, s *Store, query string) (found []string) {
	t.Helper()
	rigtest.Must(t, s.read(t.Context(), func(t *tx) error { found = column[string](t, query); return nil }))
	return found
}

func TestACopyTakesATableThatNobodyListed(t *testing.T) {
	from, to := openFile(t, filepath.Join(t.TempDir(), "from.db")), openFile(t, filepath.Join(t.TempDir(), "to.db"))
	for s, row := range map[*Store]string{from: "new", to: "old"} {
		run(t, s, `CREATE TABLE later ("order" TEXT NOT NULL)`)
		run(t, s, "INSERT INTO later VALUES ('"+row+"')")
		run(t, s, "INSERT INTO sessions (hash, token, expires_at) VALUES ('"+row+"', 'admin', 1)")
	}
	rigtest.Must(t, to.ReplaceWith(t.Context(), from))
	if got := texts(t, to, "SELECT * FROM later UNION SELECT hash FROM sessions"); !slices.Equal(got, []string{"new"}) {
		t.Errorf("the copy has %v", got)
	}
}

// A copy fills the tables in any order, and sends PostgreSQL each column as an array of one type.
func TestEveryColumnCanBeCopied(t *testing.T) {
	s := openFile(t, filepath.Join(t.TempDir(), "fleet.db"))
	const tables = "FROM sqlite_schema s, "
	for fault, query := range map[string]string{
		"may be null":             tables + `pragma_table_info(s.name) c WHERE s.name NOT IN ('migrations', 'sqlite_sequence') AND NOT c."notnull" AND NOT c.pk`,
		"has another type":        tables + `pragma_table_info(s.name) c WHERE s.name NOT IN ('migrations', 'sqlite_sequence') AND c.type NOT IN ('TEXT', 'BIGINT', 'BLOB')`,
		"refers to another table": tables + `pragma_foreign_key_list(s.name)`,
	} {
		for _, table := range texts(t, s, "SELECT s.name "+query) {
			t.Errorf("a column of %s %s", table, fault)
		}
	}
}

// Two stores on one file stand for two processes: they share no lock of Go's.
func TestALoopOfWritesLetsAnotherProcessIn(t *testing.T) {
	path := filepath.Join(t.TempDir(), "fleet.db")
	job, operator := openFile(t, path), openFile(t, path)
	run(t, job, "CREATE TABLE turns (who TEXT NOT NULL)")
	var waiting sync.WaitGroup
	rigtest.Must(t, job.write(t.Context(), func(*tx) error {
		waiting.Go(func() {
			_ = operator.write(t.Context(), func(t *tx) error { t.exec("INSERT INTO turns VALUES ('pause')"); return nil }) // Its row is checked.
		})
		rigtest.Eventually(t, "the other to wait for the lock", func() bool { return operator.writes.db.Stats().InUse == 1 })
		return nil
	}))
	run(t, job, "INSERT INTO turns VALUES ('next batch')")
	waiting.Wait()
	if got := texts(t, job, "SELECT who FROM turns ORDER BY rowid"); !slices.Equal(got, []string{"pause", "next batch"}) {
		t.Errorf("they wrote as %v", got)
	}
}
