// Package memo spares decoding a document again while its bytes stay the same.
//
// A value is found only by the exact bytes that it came from, so a cache is never
// stale and needs no invalidation: its user reads the document every time.
package memo

import (
	"bytes"
	"slices"
	"sync"
)

// A cache keeps its latest document, and earlier ones within both of these limits.
const (
	maxDocuments = 16
	maxBytes     = 64 << 10
)

// Cache holds what the latest documents decode to. Its zero value is empty, and it is safe
// for concurrent use. Documents and values are shared, so nobody may change them: see Unshare.
type Cache[Value any] struct {
	mutex sync.Mutex
	// entries has the most recently used first.
	entries []entry[Value]
}

type entry[Value any] struct {
	document []byte
	value    *Value
}

// Get returns what a document decodes to. It calls decode, which must depend on nothing
// but the document, unless it knows. A failure is not remembered.
func (c *Cache[Value]) Get(document []byte, decode func([]byte) (*Value, error)) (*Value, error) {
	if value := c.Find(document); value != nil {
		return value, nil
	}
	value, err := decode(document)
	if err == nil {
		c.Put(document, value)
	}
	return value, err
}

// Put is for a writer that knows exactly what its document decodes to.
func (c *Cache[Value]) Put(document []byte, value *Value) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	c.entries = slices.Insert(c.entries, 0, entry[Value]{document, value})
	size := len(document)
	for i := 1; i < len(c.entries); i++ {
		if size += len(c.entries[i].document); size > maxBytes || i == maxDocuments {
			clear(c.entries[i:])
			c.entries = c.entries[:i]
		}
	}
}

// Find returns nil for a document that it does not know.
func (c *Cache[Value]) Find(document []byte) *Value {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	for i, found := range c.entries {
		if bytes.Equal(found.document, document) {
			copy(c.entries[1:], c.entries[:i])
			c.entries[0] = found
			return found.value
		}
	}
	return nil
}
