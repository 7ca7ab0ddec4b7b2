package sqlstore

import (
	"hash/crc32"
	"slices"
	"strings"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// idIndex is all device ids, in memory. No index finds part of an id, and a pass
// over one word for each is far quicker than a database's scan.
type idIndex struct {
	// checksum is the sum of the ids' weights, which the table counts holds too.
	checksum int64
	ids      []statement.DeviceID
	sketches []uint64
}

var idChecksum = store.CountKey{Kind: "roster"}

// weight lets a sum tell sets of ids apart, even two of one size, as after a restore.
func weight(id statement.DeviceID) int64 { return int64(crc32.ChecksumIEEE([]byte(id))) + 1 }

// sketch sets a bit for each pair of neighbouring bytes. A text has all the bits of its parts.
func sketch(folded string) (bits uint64) {
	const scatter = 0x9e3779b1
	for i := 1; i < len(folded); i++ {
		pair := uint32(folded[i-1])<<8 | uint32(folded[i])
		bits |= 1 << (pair * scatter >> 26)
	}
	return bits
}

func newIDIndex(ids []statement.DeviceID) *idIndex {
	r := &idIndex{ids: ids, sketches: make([]uint64, len(ids))}
	for i, id := range ids {
		r.checksum, r.sketches[i] = r.checksum+weight(id), sketch(strings.ToLower(string(id)))
	}
	return r
}

// idIndex reads the ids again only if they have changed since the last search.
func (t *tx) idIndex() *idIndex {
	known := t.store.idIndex.Load()
	if known == nil || !slices.Contains(column[int64](t, "SELECT n FROM counts WHERE kind = ?", idChecksum.Kind), known.checksum) {
		known = newIDIndex(column[statement.DeviceID](t, "SELECT id FROM devices ORDER BY id"))
		t.store.idIndex.Store(known)
	}
	return known
}

// containing returns, in order, the first ids after one that have a part, in any case.
func (r *idIndex) containing(part string, after statement.DeviceID, limit int) (ids []statement.DeviceID) {
	part = strings.ToLower(part)
	wanted := sketch(part)
	first, _ := slices.BinarySearch(r.ids, after+"\x00")
	for i := first; i < len(r.ids) && len(ids) < limit; i++ {
		if r.sketches[i]&wanted == wanted && strings.Contains(strings.ToLower(string(r.ids[i])), part) {
			ids = append(ids, r.ids[i])
		}
	}
	return ids
}
