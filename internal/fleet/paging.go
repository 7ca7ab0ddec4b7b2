package fleet

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"pawl/internal/fleet/store"
	"pawl/internal/wire/reason"
)

func (p Paging) size() int { return min(cmp.Or(max(p.Limit, 0), DefaultPageSize), MaxPageSize) }

// fetch is how many items to ask for: one more than the page tells whether another follows.
func (p Paging) fetch() int { return p.size() + 1 }

// below reads the cursor of a list that is numbered, newest first.
func (p Paging) below() (int64, error) {
	if p.After == "" {
		return math.MaxInt64, nil
	}
	number, err := strconv.ParseInt(p.After, 10, 64)
	if err != nil {
		return 0, p.invalid()
	}
	return number, nil
}

func (p Paging) invalid() error {
	return reason.BadRequest.Because("after is %q: it must be the next of the page before", reason.Clip(p.After, 60))
}

// pageOf cuts what was fetched to a page.
func pageOf[Found, Item any](paging Paging, found []Found, cursor func(Found) string, present func(Found) Item) Page[Item] {
	page := Page[Item]{Items: []Item{}}
	if size := paging.size(); len(found) > size {
		found, page.Next = found[:size], cursor(found[size-1])
	}
	for _, each := range found {
		page.Items = append(page.Items, present(each))
	}
	return page
}

func numberedPage[Entry any](paging Paging, found []store.Numbered[Entry]) Page[Entry] {
	return pageOf(paging, found,
		func(n store.Numbered[Entry]) string { return strconv.FormatInt(n.Number, 10) },
		func(n store.Numbered[Entry]) Entry { return n.Entry })
}

func itself[Item any](item Item) Item { return item }

// checkAmong refuses a filter's value that could match nothing, and names those that can.
func checkAmong[Value ~string](field string, value Value, known []Value) error {
	if value == "" || slices.Contains(known, value) {
		return nil
	}
	return reason.BadRequest.Because("%s is %q: it must be one of %q", field, reason.Clip(string(value), 60), known)
}
