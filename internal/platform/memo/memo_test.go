package memo_test

import (
	"bytes"
	"errors"
	"fmt"
	"testing"
	"time"

	"pawl/internal/platform/memo"
)

func TestADocumentIsDecodedOnceUnlessThatFails(t *testing.T) {
	var cache memo.Cache[string]
	calls := ""
	for _, document := range []string{"a", "b", "a", "", "", "b"} {
		value, err := cache.Get([]byte(document), func(document []byte) (string, error) {
			if calls += "(" + string(document) + ")"; len(document) == 0 {
				return "", errors.New("empty")
			}
			return string(document), nil
		})
		if value != document || (err != nil) != (document == "") {
			t.Errorf("%q gave %q and %v", document, value, err)
		}
	}
	if calls != "(a)(b)()()" {
		t.Errorf("decoded %s", calls)
	}
}

func TestACacheIsBounded(t *testing.T) {
	for size, want := range map[int]int{10: 16, 20 << 10: 3, 1 << 20: 1} {
		var cache memo.Cache[int]
		document := func(n int) []byte { return bytes.Repeat([]byte{byte(n)}, size) }
		const documents = 20
		for n := range documents {
			cache.Put(document(n), n)
		}
		for n := range documents {
			if _, found := cache.Find(document(n)); found != (n >= documents-want) {
				t.Errorf("of documents of %d bytes, number %d is kept: %t", size, n, found)
			}
		}
	}
}

func TestADocumentInUseIsKept(t *testing.T) {
	var cache memo.Cache[int]
	cache.Put([]byte("in use"), 0)
	for n := range 100 {
		cache.Put(fmt.Append(nil, n), n)
		if _, found := cache.Find([]byte("in use")); !found {
			t.Fatalf("document %d pushed it out", n)
		}
	}
}

type tree struct {
	Text     string
	Flag     bool
	Signed   int
	Unsigned uint8
	Time     time.Time
	Pointer  *string           `json:",omitzero"`
	List     []string          `json:",omitempty"`
	Map      map[string]string `json:",omitempty"`
	Skipped  error             `json:"-"`
}

func TestEachChangeIsJudged(t *testing.T) {
	for name, c := range map[string]struct {
		changed           tree
		equal, roundTrips bool
	}{
		"nothing":      {tree{}, true, true},
		"text":         {tree{Text: "é"}, false, true},
		"invalid text": {tree{Text: "\xff"}, false, false},
		"flag":         {tree{Flag: true}, false, true},
		"signed":       {tree{Signed: -1}, false, true},
		"unsigned":     {tree{Unsigned: 1}, false, true},
		"time":         {tree{Time: time.Unix(1, 1).UTC()}, false, true},
		"zone":         {tree{Time: time.Time{}.In(time.FixedZone("east", 3600))}, true, false},
		"pointer":      {tree{Pointer: new("")}, false, true},
		"list":         {tree{List: []string{""}}, false, true},
		"empty list":   {tree{List: []string{}}, true, false},
		"map":          {tree{Map: map[string]string{"": ""}}, false, false},
		"empty map":    {tree{Map: map[string]string{}}, false, false},
		"skipped":      {tree{Skipped: errors.ErrUnsupported}, false, false},
	} {
		if equal, roundTrips := memo.Equal(&c.changed, new(tree)), memo.RoundTrips(&c.changed); equal != c.equal || roundTrips != c.roundTrips {
			t.Errorf("%s: equal is %t, and round trips is %t", name, equal, roundTrips)
		}
	}
	if memo.Equal(&tree{List: []string{"a"}}, &tree{List: []string{"b"}}) || memo.Equal(&tree{Pointer: new("a")}, &tree{Pointer: new("b")}) {
		t.Error("what is referred to is not compared")
	}
}
