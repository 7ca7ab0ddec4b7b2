package service

import (
	"cmp"
	"encoding/base64"
	"math"
	"slices"
	"strconv"

	"pawl/internal/fleet"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

func pageSize(p fleet.Paging) int {
	return min(cmp.Or(max(p.Limit, 0), fleet.DefaultPageSize), fleet.MaxPageSize)
}

// fetchSize is how many items to ask for: one more than the page tells whether another follows.
func fetchSize(p fleet.Paging) int { return pageSize(p) + 1 }

// numberBefore reads the cursor of a list that is numbered, newest first.
func numberBefore(p fleet.Paging) (int64, error) {
	if p.After == "" {
		return math.MaxInt64, nil
	}
	number, err := strconv.ParseInt(p.After, 10, 64)
	if err != nil {
		return 0, badCursor(p)
	}
	return number, nil
}

// cursorFor spells a place in a list that has several parts.
func cursorFor[Place any](place Place) string {
	encoded, _ := store.Encode(place) // It is of text, numbers and stored times.
	return base64.RawURLEncoding.EncodeToString([]byte(encoded))
}

// parseCursor undoes cursorFor. It returns nil for the first page.
func parseCursor[Place any](p fleet.Paging) (*Place, error) {
	if p.After == "" {
		return nil, nil
	}
	encoded, err := base64.RawURLEncoding.DecodeString(p.After)
	place, decodeErr := store.Decode[Place](string(encoded))
	if cmp.Or(err, decodeErr) != nil {
		return nil, badCursor(p)
	}
	return &place, nil
}

func badCursor(p fleet.Paging) error {
	return reason.BadRequest.Because("after is %q: it must be the next of the page before", reason.Clip(p.After, 60))
}

// pageOf cuts what was fetched to a page.
func pageOf[Found, Item any](paging fleet.Paging, found []Found, cursor func(Found) string, present func(Found) Item) fleet.Page[Item] {
	page := fleet.Page[Item]{Items: []Item{}}
	if size := pageSize(paging); len(found) > size {
		found, page.Next = found[:size], cursor(found[size-1])
	}
	for _, each := range found {
		page.Items = append(page.Items, present(each))
	}
	return page
}

func numberedPage[Entry, Item any](paging fleet.Paging, found []store.Numbered[Entry], present func(Entry) Item) fleet.Page[Item] {
	return pageOf(paging, found,
		func(n store.Numbered[Entry]) string { return strconv.FormatInt(n.Number, 10) },
		func(n store.Numbered[Entry]) Item { return present(n.Entry) })
}

// checkAmong refuses a filter's value that could match nothing, and names those that can.
func checkAmong[Value ~string](field string, value Value, known []Value) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return reason.BadRequest.Because("%s is %q: it must be one of %q", field, reason.Clip(string(value), 60), known)
}
