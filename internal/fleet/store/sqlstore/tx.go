package sqlstore

import (
	"context"
	"database/sql"
	"iter"

	"pawl/internal/fleet/store"
)

// tx implements store.Tx. It keeps its first failure: the statements after that
// are skipped, every method returns it, and the transaction cannot commit.
type tx struct {
	ctx        context.Context
	sql        *sql.Tx
	store      *Store
	pool       *pool
	unprepared []string
	err        error
}

func (t *tx) check(err error) bool {
	if t.err == nil {
		t.err = store.Failure(err)
	}
	return t.err == nil
}

func (t *tx) exec(query string, args ...any) {
	if t.err != nil {
		return
	}
	var err error
	if query, prepared := t.statement(query); prepared != nil {
		_, err = prepared.ExecContext(t.ctx, t.arguments(args)...)
	} else {
		_, err = t.sql.ExecContext(t.ctx, query, t.arguments(args)...)
	}
	t.check(err)
}

// scanner reads the present row, and reports whether it could.
type scanner func(into ...any) bool

// rows runs a query. No other may run on the transaction until the loop ends.
func (t *tx) rows(query string, args ...any) iter.Seq[scanner] {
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
func column[Value any](t *tx, query string, args ...any) (values []Value) {
	for scan := range t.rows(query, args...) {
		var value Value
		if scan(&value) {
			values = append(values, value)
		}
	}
	return values
}

// number returns the result of a query for one number, or zero.
func (t *tx) number(query string, args ...any) (number int64) {
	for scan := range t.rows(query, args...) {
		scan(&number)
	}
	return number
}

// documents decodes the values of a query whose one column is JSON.
func documents[Value any](t *tx, query string, args ...any) (values []Value, err error) {
	for scan := range t.rows(query, args...) {
		var value Value
		if scan(document{&value}) {
			values = append(values, value)
		}
	}
	return values, t.err
}

func (t *tx) insert(into, onConflict string, rows ...[]any) {
	if len(rows) > 0 && t.err == nil {
		t.store.dialect.insert(t, into, onConflict, rows)
	}
}
