package memstore

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"pawl/internal/fleet/store"
)

// tx implements store.Tx. It keeps its first failure, and then cannot commit.
type tx struct {
	*tables
	fail     func() error
	writable bool
	err      error
}

func (t *tx) run(use func(store.Tx) error) error {
	err := use(t)
	return cmp.Or(t.err, err)
}

// query runs a call on the transaction, unless that is to fail.
func query[Result any](t *tx, do func() (Result, error)) (result Result, err error) {
	if t.fail != nil {
		t.err = cmp.Or(t.err, store.Failure(t.fail()))
	}
	if t.err == nil {
		result, t.err = do()
	}
	return result, t.err
}

// exec is query for a call that writes.
func (t *tx) exec(do func() error) error {
	_, err := query(t, func() (none struct{}, err error) {
		if !t.writable {
			return none, store.Failure(errors.New("a write in a read-only transaction"))
		}
		return none, do()
	})
	return err
}

// put stores a value as a document.
func put[Key comparable, Value any](into map[Key]string, key Key, value Value) (err error) {
	into[key], err = store.Encode(value)
	return err
}

// decodeAll returns documents in the order of their keys.
func decodeAll[Value any, Key cmp.Ordered](documents map[Key]string) (values []Value, err error) {
	for _, key := range slices.Sorted(maps.Keys(documents)) {
		value, err := store.Decode[Value](documents[key])
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

func first[Item any](limit int, items []Item) []Item { return items[:min(len(items), limit)] }

// containsFolded looks for part of a text, in any case.
func containsFolded(text, part string) bool {
	return strings.Contains(strings.ToLower(text), strings.ToLower(store.Storable(part)))
}
