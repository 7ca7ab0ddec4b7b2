package store

import (
	"hash/crc32"
	"slices"
	"strings"

	"pawl/internal/statement"
)

// roster is all device ids, in memory. No index finds part of an id, and one
// search through one long text is far quicker than a database's scan.
type roster struct {
	// checksum is the sum of the ids' weights, which the table counts holds too.
	checksum int64
	ids      []statement.DeviceID
	// folded has a line for each id, in lower case. starts says where each begins.
	folded string
	starts []int
}

var rosterCount = countKey{kind: "roster"}

// weight lets a sum tell sets of ids apart, even two of one size, as after a restore.
func weight(id statement.DeviceID) int64 { return int64(crc32.ChecksumIEEE([]byte(id))) + 1 }

func newRoster(ids []statement.DeviceID) *roster {
	r := &roster{ids: ids, starts: make([]int, len(ids))}
	var folded strings.Builder
	for i, id := range ids {
		r.checksum, r.starts[i] = r.checksum+weight(id), folded.Len()
		folded.WriteString(strings.ToLower(string(id)) + "\n")
	}
	r.folded = folded.String()
	return r
}

// roster reads the ids again only if they have changed since the last search.
func (t *Tx) roster() *roster {
	known := t.store.roster.Load()
	if known == nil || !slices.Contains(column[int64](t, "SELECT n FROM counts WHERE kind = ?", rosterCount.kind), known.checksum) {
		known = newRoster(column[statement.DeviceID](t, "SELECT id FROM devices ORDER BY id"))
		t.store.roster.Store(known)
	}
	return known
}

// containing returns, in order, the first ids after one that have a part, in any case.
func (r *roster) containing(part string, after statement.DeviceID, limit int) (ids []statement.DeviceID) {
	part = strings.ToLower(part)
	next, found := slices.BinarySearch(r.ids, after)
	if found {
		next++
	}
	for next < len(r.ids) && len(ids) < limit && !strings.Contains(part, "\n") {
		offset := strings.Index(r.folded[r.starts[next]:], part)
		if offset < 0 {
			break
		}
		next, _ = slices.BinarySearch(r.starts, r.starts[next]+offset+1)
		ids = append(ids, r.ids[next-1])
	}
	return ids
}
