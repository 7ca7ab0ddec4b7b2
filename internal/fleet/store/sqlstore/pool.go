package sqlstore

import (
	"context"
	"database/sql"
	"sync"
	"sync/atomic"
)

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
func (t *tx) statement(query string) (string, *sql.Stmt) {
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
