package sqlstore

import (
	"context"
	"database/sql"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/pressly/goose/v3"
	_ "modernc.org/sqlite" // The driver.

	"pawl/internal/fleet/store"
)

type sqlite struct{ turnstile turnstile }

func openSQLite(path string) (*Store, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	// It holds the signing key. SQLite gives its other files the same mode. Closing
	// a file drops the process's locks on it, so one that exists is left unopened.
	if file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		_ = file.Close()
	} else if !os.IsExist(err) {
		return nil, err
	}
	open := func(connections int, settings url.Values) (*pool, error) {
		// With synchronous=NORMAL, a power cut would lose commits that devices have acted on.
		settings["_pragma"] = append([]string{fmt.Sprintf("busy_timeout(%d)", busyTimeout.Milliseconds()), "journal_mode(WAL)", "synchronous(FULL)"}, settings["_pragma"]...)
		db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: settings.Encode()}).String())
		if err != nil {
			return nil, err
		}
		db.SetMaxOpenConns(connections)
		db.SetMaxIdleConns(connections)
		return &pool{db: db, prepared: map[string]*sql.Stmt{}}, nil
	}
	s := &Store{dialect: sqlite{turnstile(path + "-turn")}}
	if s.writes, err = open(1, url.Values{"_txlock": {"immediate"}, "_pragma": {"temp_store(MEMORY)"}}); err != nil {
		return nil, err
	}
	s.reads, err = open(store.Readers, url.Values{"_pragma": {"query_only(1)"}})
	return s, err
}

func (sqlite) rewrite(query string) string {
	return strings.ReplaceAll(query, "IN ?", "IN (SELECT value FROM json_each(?))")
}

func (sqlite) recentRows(table string) string {
	return "devices d CROSS JOIN " + table + " r WHERE d.id IN ? AND r.device = d.id AND r.campaign >= d.oldest"
}

func (sqlite) list(values any) any {
	encoded, _ := json.Marshal(values) // They are numbers or valid text.
	return string(encoded)
}

func (sqlite) insert(t *tx, into, onConflict string, rows [][]any) {
	query, prepared := t.statement("INSERT INTO " + into + " VALUES (?" + strings.Repeat(", ?", len(rows[0])-1) + ") " + onConflict)
	if prepared == nil {
		var err error
		if prepared, err = t.sql.PrepareContext(t.ctx, query); !t.check(err) {
			return
		}
	}
	defer prepared.Close()
	for _, row := range rows {
		if _, err := prepared.ExecContext(t.ctx, t.arguments(row)...); !t.check(err) {
			return
		}
	}
}

func (s sqlite) begin(ctx context.Context, db *sql.DB, options *sql.TxOptions) (*sql.Tx, error) {
	defer s.turnstile.enter()()
	return db.BeginTx(ctx, options)
}

// lock has nothing to do: the transaction began with the write lock.
func (sqlite) lock(*tx) {}

// announce has nobody to tell. Another process on the same file is noticed by polling.
func (sqlite) announce(*tx) {}

func (sqlite) listen(ctx context.Context, _ func()) error {
	<-ctx.Done()
	return nil
}

// bound takes the cancellation away, for which the driver would start a goroutine at each statement.
func (sqlite) bound(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithoutCancel(ctx), func() {}
}

func (sqlite) migration() migration {
	return migration{dialect: goose.DialectSQLite3, words: strings.NewReplacer("{name}", "TEXT NOT NULL", "{bytes}", "BLOB", "{clustered}", "WITHOUT ROWID")}
}
