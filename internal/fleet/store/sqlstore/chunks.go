package sqlstore

import (
	"context"
	"errors"
	"io"

	"pawl/internal/wire/digest"
)

// chunkBytes never changes, so that two uploads of one bundle write the same rows.
const chunkBytes = 1 << 20

// PutContent keeps a bundle's bytes in the database, where every replica finds
// them, and repairs the rows that differ. It does not take the writer's turn: equal digests mean equal rows.
func (s *Store) PutContent(ctx context.Context, sum digest.SHA256, content io.Reader) error {
	chunk := make([]byte, chunkBytes)
	for start := int64(0); ; start += chunkBytes {
		n, err := io.ReadFull(content, chunk)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		if err := s.transact(ctx, s.writes, nil, func(t *tx) error {
			t.exec(`INSERT INTO bundle_chunks (sha256, start, content) VALUES (?, ?, ?) ON CONFLICT (sha256, start)
				DO UPDATE SET content = excluded.content WHERE bundle_chunks.content <> excluded.content`, sum, start, chunk[:n])
			return nil
		}); err != nil {
			return err
		}
	}
}

// Content reads what PutContent kept. It is empty if that is nothing.
func (s *Store) Content(ctx context.Context, sum digest.SHA256) io.Reader {
	return &contentReader{next: func(start int64) (chunk []byte, err error) {
		err = s.read(ctx, func(t *tx) error {
			for scan := range t.rows("SELECT content FROM bundle_chunks WHERE sha256 = ? AND start = ?", sum, start) {
				scan(&chunk)
			}
			return nil
		})
		return chunk, err
	}}
}

type contentReader struct {
	next   func(start int64) ([]byte, error)
	offset int64
	chunk  []byte
}

func (r *contentReader) Read(into []byte) (n int, err error) {
	if len(r.chunk) == 0 {
		if r.chunk, err = r.next(r.offset); err != nil {
			return 0, err
		} else if len(r.chunk) == 0 {
			return 0, io.EOF
		}
	}
	n = copy(into, r.chunk)
	r.chunk, r.offset = r.chunk[n:], r.offset+int64(n)
	return n, nil
}
