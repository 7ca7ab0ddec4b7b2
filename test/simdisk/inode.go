package simdisk

import (
	"math/rand/v2"
	"slices"
)

const (
	// pageBytes is the unit in which the kernel tracks unsynced data.
	pageBytes = 4 << 10
	// sectorBytes is the unit in which a write tears.
	sectorBytes = 512
)

// image is a file's content. It is zeros from the end of data up to size, so
// that reserved space costs the simulation nothing.
type image struct {
	data []byte
	size int
}

func (m *image) write(data []byte, at int) {
	if end := at + len(data); end > cap(m.data) {
		m.data = slices.Grow(m.data, 2*end-len(m.data)) // Records grow a little at a time.
	}
	if gap := at - len(m.data); gap > 0 {
		m.data = append(m.data, make([]byte, gap)...)
	}
	m.data = append(m.data, data[copy(m.data[at:], data):]...)
	m.size = max(m.size, len(m.data))
}

// part returns what data has of a range.
func (m *image) part(at, length int) []byte {
	return m.data[min(at, len(m.data)):min(at+length, len(m.data))]
}

// inode is one file in the page cache and on the medium.
type inode struct {
	cached, stored image
	// dirty lists the offsets of the pages that a sync would write.
	dirty []int
}

func (n *inode) write(data []byte, at int) {
	n.cached.write(data, at)
	for page := at - at%pageBytes; page < at+len(data); page += pageBytes {
		if !slices.Contains(n.dirty, page) {
			n.dirty = append(n.dirty, page)
		}
	}
}

func (n *inode) sync() {
	for _, page := range n.dirty {
		n.stored.write(n.cached.part(page, pageBytes), page)
	}
	n.stored.size, n.dirty = n.cached.size, n.dirty[:0]
}

// tear writes some of the dirty pages' sectors and calls them all clean. That is
// what a power cut does, and also what Linux does in a sync that fails: the
// cache goes on serving data that the next sync will not write.
func (n *inode) tear(random *rand.Rand) {
	// Nothing and everything are the common cases, and would hardly come up sector by sector.
	const nothing, everything = 0, 1
	manner := random.IntN(4)
	for _, page := range n.dirty {
		for at := page; manner != nothing && at < min(page+pageBytes, len(n.cached.data)); at += sectorBytes {
			sector := n.cached.part(at, sectorBytes)
			switch fate := random.IntN(8); {
			case manner == everything || fate < 4:
				n.stored.write(sector, at)
			case fate == 4:
				n.stored.write(slices.Repeat([]byte{byte(random.Uint32())}, len(sector)), at)
			}
		}
	}
	if manner == everything {
		n.stored.size = n.cached.size
	}
	n.dirty = n.dirty[:0]
}

// evict drops the cache of a file that has no dirty pages.
func (n *inode) evict() {
	n.cached = image{append(n.cached.data[:0], n.stored.data...), n.stored.size}
}

func (n *inode) flip(bit int) {
	for _, each := range []image{n.cached, n.stored} {
		if bit/8 < len(each.data) {
			each.data[bit/8] ^= 1 << (bit % 8)
		}
	}
}
