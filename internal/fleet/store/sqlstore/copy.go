package sqlstore

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/fleet/store"
)

// A copy takes every table of the schema whole, but for these.
var (
	// untouched are the schema's own version, and the bundles' bytes, which are copied as files.
	untouched = map[string]bool{"migrations": true, "bundle_chunks": true}
	// partly copied are sessions, which end, and the log of commits under either of its names.
	// Its last row is enough, and makes running replicas read all again.
	partly = map[string]string{"sessions": " LIMIT 0", "changes": lastRow, "commits": lastRow}
)

const lastRow = " ORDER BY 1 DESC LIMIT 1"

// ReplaceWith makes this database a copy of one consistent view of another with the same
// schema. At least one must be a SQLite file.
func (s *Store) ReplaceWith(ctx context.Context, from *Store) error {
	return from.read(ctx, func(source *tx) error {
		return s.write(ctx, func(t *tx) error {
			if ours, theirs := t.schemaVersion(), source.schemaVersion(); ours != theirs {
				return store.Failure(fmt.Errorf("a schema of version %d cannot be copied into one of version %d", theirs, ours))
			}
			// PostgreSQL's catalogue may list tables that are not the fleet's.
			catalogue := t
			if s.Shared() {
				catalogue = source
			}
			for _, table := range column[string](catalogue, "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name") {
				if !untouched[table] {
					t.replaceTable(source, table, column[string](catalogue, "SELECT name FROM pragma_table_info(?) ORDER BY cid", table))
				}
			}
			s.dialect.announce(t)
			return source.err
		})
	})
}

func (t *tx) replaceTable(source *tx, table string, columns []string) {
	const rowsAtOnce = 2000
	name, names := `"`+table+`"`, `"`+strings.Join(columns, `", "`)+`"`
	into := name + " (" + names + ")"
	t.exec("DELETE FROM " + name)
	var rows [][]any
	for scan := range source.rows("SELECT " + names + " FROM " + name + partly[table]) {
		row, pointers := make([]any, len(columns)), make([]any, len(columns))
		for i := range row {
			pointers[i] = &row[i]
		}
		if !scan(pointers...) || t.err != nil {
			break
		}
		if rows = append(rows, row); len(rows) == rowsAtOnce {
			t.insert(into, "", rows...)
			rows = nil
		}
	}
	t.insert(into, "", rows...)
}

// MarkAsBackup is store.MarkAsBackup for a schema of any version: it keeps the fields that it does not know.
func (s *Store) MarkAsBackup(ctx context.Context, now time.Time) error {
	return s.write(ctx, func(t *tx) error {
		found, err := documents[map[string]jsontext.Value](t, "SELECT doc FROM authority")
		if err != nil || len(found) == 0 {
			return store.ErrNoFleet
		}
		at, err := json.Marshal(now.UTC().Truncate(time.Second))
		found[0]["is_backup"], found[0]["backed_up_at"] = jsontext.Value("true"), at
		t.exec("UPDATE authority SET doc = ?", t.encode(found[0]))
		return err
	})
}
