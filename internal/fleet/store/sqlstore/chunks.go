package sqlstore

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/jackc/pgx/v5"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
)

// All of this file is for a database that replicas share.

const (
	// chunkBytes never changes, so that two uploads of one bundle write the same rows.
	chunkBytes = 1 << 20
	// contentLocks is the class of the advisory locks on bundles' content.
	contentLocks = writerLock + 1
	lockRetry    = 100 * time.Millisecond
)

// PutContent keeps a bundle's bytes in the database, where every replica finds
// them, and repairs the rows that differ. It does not take the writer's turn: equal digests mean equal rows.
func (s *Store) PutContent(ctx context.Context, sum digest.SHA256, content io.Reader) error {
	chunk := make([]byte, chunkBytes)
	for start := int64(0); ; start += chunkBytes {
		n, err := io.ReadFull(content, chunk)
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		if err := s.transact(ctx, s.writes, nil, func(t *tx) error {
			if n == 0 {
				t.exec("DELETE FROM bundle_chunks WHERE sha256 = ? AND start >= ?", sum, start)
				return nil
			}
			t.exec(`INSERT INTO bundle_chunks (sha256, start, content) VALUES (?, ?, ?) ON CONFLICT (sha256, start)
				DO UPDATE SET content = excluded.content WHERE bundle_chunks.content <> excluded.content`, sum, start, chunk[:n])
			return nil
		}); err != nil || n == 0 {
			return err
		}
	}
}

// ContentSize is how many bytes the database has of a bundle.
func (s *Store) ContentSize(ctx context.Context, sum digest.SHA256) (size int64, err error) {
	err = s.read(ctx, func(t *tx) error {
		size = t.number("SELECT coalesce(sum(length(content)), 0) FROM bundle_chunks WHERE sha256 = ?", sum)
		return nil
	})
	return size, err
}

// Contents lists the bundles of which the database has any bytes.
func (s *Store) Contents(ctx context.Context) (sums []digest.SHA256, err error) {
	err = s.read(ctx, func(t *tx) error {
		sums = column[digest.SHA256](t, "SELECT DISTINCT sha256 FROM bundle_chunks")
		return nil
	})
	return sums, err
}

// ContentAt returns a bundle's bytes from an offset to the end of their chunk. They are none if that is missing.
func (s *Store) ContentAt(ctx context.Context, sum digest.SHA256, offset int64) (chunk []byte, err error) {
	within := offset % chunkBytes
	err = s.read(ctx, func(t *tx) error {
		for scan := range t.rows("SELECT content FROM bundle_chunks WHERE sha256 = ? AND start = ?", sum, offset-within) {
			scan(&chunk)
		}
		return nil
	})
	return chunk[min(int(within), len(chunk)):], err
}

// RemoveContent removes a bundle's bytes, and has PostgreSQL take their space back.
func (s *Store) RemoveContent(ctx context.Context, sum digest.SHA256) error {
	conn, err := s.ownConnection(ctx)
	if err != nil {
		return err
	}
	defer conn.Close(context.WithoutCancel(ctx))
	removed, err := conn.Exec(ctx, "DELETE FROM bundle_chunks WHERE sha256 = $1", string(sum))
	if err == nil && removed.RowsAffected() > 0 {
		_, _ = conn.Exec(ctx, "VACUUM bundle_chunks") // Or else autovacuum does it.
	}
	return store.Failure(err)
}

// LockContent waits for the locks from first to last, which every replica shares. They end with the process.
func (s *Store) LockContent(ctx context.Context, first, last int) (unlock func(), err error) {
	conn, err := s.ownConnection(ctx)
	if err != nil {
		return nil, err
	}
	unlock = func() { _ = conn.Close(context.WithoutCancel(ctx)) } // The locks go either way.
	for number := first; number <= last; {
		// A statement that waited would keep VACUUM from the rows that the lock's holder deletes.
		var taken bool
		if err := conn.QueryRow(ctx, "SELECT pg_try_advisory_lock($1::int, $2::int)", contentLocks, number).Scan(&taken); err != nil {
			unlock()
			return nil, store.Failure(err)
		}
		if taken {
			number++
		} else {
			time.Sleep(lockRetry)
		}
	}
	return unlock, nil
}

// ownConnection is for long work, which must not keep a connection from a pause.
func (s *Store) ownConnection(ctx context.Context) (*pgx.Conn, error) {
	shared, isShared := s.dialect.(postgres)
	if !isShared {
		return nil, errors.ErrUnsupported
	}
	conn, err := pgx.ConnectConfig(ctx, shared.config)
	return conn, store.Failure(err)
}
