// Package memo spares decoding a document again while its bytes stay the same.
//
// A value is found only by the exact bytes that it came from, so a cache is never
// stale and needs no invalidation: its user reads the document every time.
package memo

import (
	"bytes"
	"sync"
)

// A cache keeps its latest document, and earlier ones within both of these limits.
const (
	maxDocuments = 16
	maxBytes     = 64 << 10
)

// Cache holds what the latest documents decode to. Its zero value is empty, and it is safe for
// concurrent use. Documents and values are shared, so nobody may change them.
//
// Values should be pointers, for all of which the compiler makes one copy of the code.
type Cache[Value any] struct {
	mutex sync.Mutex
	// entries has the most recently used first.
	entries [maxDocuments]entry[Value]
	count   int
}

type entry[Value any] struct {
	document []byte
	value    Value
}

// Get returns what a document decodes to. It calls decode, which must depend on nothing
// but the document, unless it knows. A failure is not remembered.
func (c *Cache[Value]) Get(document []byte, decode func([]byte) (Value, error)) (Value, error) {
	if value, found := c.Find(document); found {
		return value, nil
	}
	value, err := decode(document)
	if err == nil {
		c.Put(document, value)
	}
	return value, err
}

// Find is Get for a caller that decodes by itself.
func (c *Cache[Value]) Find(document []byte) (value Value, found bool) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i, known := range c.entries[:c.count] {
		if bytes.Equal(known.document, document) {
			copy(c.entries[1:], c.entries[:i])
			c.entries[0] = known
			return known.value, true
		}
	}
	return value, false
}

// Put remembers a value, which must be exactly what the document decodes to.
func (c *Cache[Value]) Put(document []byte, value Value) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	copy(c.entries[1:], c.entries[:c.count])
	c.entries[0] = entry[Value]{document, value}
	kept, size := 1, len(document)
	for ; kept < min(c.count+1, maxDocuments); kept++ {
		if size += len(c.entries[kept].document); size > maxBytes {
			break
		}
	}
	clear(c.entries[kept:])
	c.count = kept
}
