package store

import (
	"context"
	"database/sql"
	"iter"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Tx is a transaction. Its methods return no errors: after the first failure they
// do nothing and return zero values, and Read or Write returns that failure in
// place of whatever its caller made of them.
type Tx struct {
	ctx        context.Context
	sql        *sql.Tx
	store      *Store
	pool       *pool
	writing    bool
	unprepared []string
	err        error
}

// Err is the first failure. It is for a caller that is about to act outside the database.
func (t *Tx) Err() error { return unusable(t.err) }

func (t *Tx) check(err error) bool {
	if t.err == nil {
		t.err = err
	}
	return t.err == nil
}

// exec returns how many rows a statement changed.
func (t *Tx) exec(query string, args ...any) (changed int64) {
	if t.err != nil {
		return 0
	}
	var (
		result sql.Result
		err    error
	)
	if query, prepared := t.statement(query); prepared != nil {
		result, err = prepared.ExecContext(t.ctx, t.arguments(args)...)
	} else {
		result, err = t.sql.ExecContext(t.ctx, query, t.arguments(args)...)
	}
	if t.check(err) {
		changed, err = result.RowsAffected()
		t.check(err)
	}
	return changed
}

// scanner reads the present row, and reports whether it could.
type scanner func(into ...any) bool

// rows runs a query. No other may run on the transaction until the loop ends.
func (t *Tx) rows(query string, args ...any) iter.Seq[scanner] {
	return func(yield func(scanner) bool) {
		if t.err != nil {
			return
		}
		var (
			rows *sql.Rows
			err  error
		)
		if query, prepared := t.statement(query); prepared != nil {
			rows, err = prepared.QueryContext(t.ctx, t.arguments(args)...)
		} else {
			rows, err = t.sql.QueryContext(t.ctx, query, t.arguments(args)...)
		}
		if !t.check(err) {
			return
		}
		defer rows.Close()
		scan := func(into ...any) bool { return t.check(rows.Scan(into...)) }
		for t.err == nil && rows.Next() {
			if !yield(scan) {
				return
			}
		}
		t.check(rows.Err())
	}
}

// column returns the values of a query with one column.
func column[Value any](t *Tx, query string, args ...any) (values []Value) {
	for scan := range t.rows(query, args...) {
		var value Value
		if scan(&value) {
			values = append(values, value)
		}
	}
	return values
}

// documents decodes the values of a query whose one column is JSON.
func documents[Value any](t *Tx, query string, args ...any) (values []Value) {
	for scan := range t.rows(query, args...) {
		var value Value
		if scan(document{&value}) {
			values = append(values, value)
		}
	}
	return values
}

func (t *Tx) insert(into, onConflict string, rows ...[]any) {
	if len(rows) > 0 && t.err == nil {
		t.store.dialect.insert(t, into, onConflict, rows)
	}
}

func (t *Tx) arguments(args []any) []any {
	for i, arg := range args {
		if args[i] = plain(arg); args[i] == nil {
			args[i] = t.store.dialect.list(plainList(reflect.ValueOf(arg)))
		}
	}
	return args
}

// plain turns a value into a string, an int64 or bytes. It returns nil for a list.
func plain(arg any) any {
	switch arg := arg.(type) {
	case int64, []byte:
		return arg
	case time.Time:
		if arg.IsZero() {
			return int64(0)
		}
		return arg.UnixMilli()
	case bool:
		if arg {
			return int64(1)
		}
		return int64(0)
	}
	switch value := reflect.ValueOf(arg); {
	case value.Kind() == reflect.String:
		return storable(value.String())
	case value.CanInt():
		return value.Int()
	}
	return nil
}

func plainList(list reflect.Value) any {
	if list.Type().Elem().Kind() == reflect.String {
		texts := make([]string, list.Len())
		for i := range texts {
			texts[i] = storable(list.Index(i).String())
		}
		return texts
	}
	numbers := make([]int64, list.Len())
	for i := range numbers {
		numbers[i] = list.Index(i).Int()
	}
	return numbers
}

// storable replaces what PostgreSQL refuses in a text.
func storable(text string) string {
	return strings.ReplaceAll(strings.ToValidUTF8(text, "\uFFFD"), "\x00", "\uFFFD")
}

func (t *Tx) encode(value any) string {
	encoded, err := json.Marshal(value, json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
	t.check(err)
	return string(encoded)
}

// document scans JSON into a pointer.
type document struct{ into any }

func (d document) Scan(source any) error {
	text, _ := source.(string)
	return json.Unmarshal([]byte(text), d.into)
}

// instant scans a time.
type instant struct{ into *time.Time }

func (i instant) Scan(source any) error {
	if millis, _ := source.(int64); millis != 0 {
		*i.into = time.UnixMilli(millis).UTC()
	}
	return nil
}

// maxPrepared bounds the cache of statements, since selectors make queries of many shapes.
const maxPrepared = 256

// pool is a set of connections, with prepared statements if its driver keeps none.
type pool struct {
	db    *sql.DB
	begun atomic.Uint64

	mu       sync.Mutex
	prepared map[string]*sql.Stmt
}

// statement returns a query in the dialect, or else its prepared form.
func (t *Tx) statement(query string) (string, *sql.Stmt) {
	query = t.store.dialect.rewrite(query)
	t.pool.mu.Lock()
	prepared, room := t.pool.prepared[query], t.pool.prepared != nil && len(t.pool.prepared) < maxPrepared
	t.pool.mu.Unlock()
	if prepared != nil {
		return "", t.sql.StmtContext(t.ctx, prepared)
	}
	if room && len(t.unprepared) < maxPrepared {
		t.unprepared = append(t.unprepared, query)
	}
	return query, nil
}

// prepare runs after a transaction, because it needs a connection of its own.
func (p *pool) prepare(ctx context.Context, queries []string) {
	for _, query := range queries {
		prepared, err := p.db.PrepareContext(ctx, query)
		if err != nil {
			continue // It runs unprepared, and fails there if it must.
		}
		p.mu.Lock()
		earlier := p.prepared[query]
		if earlier == nil {
			p.prepared[query] = prepared
		}
		p.mu.Unlock()
		if earlier != nil {
			_ = prepared.Close()
		}
	}
}
