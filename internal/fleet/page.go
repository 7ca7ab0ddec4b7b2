package fleet

// The sizes of a page.
const (
	DefaultPageSize = 50
	MaxPageSize     = 1000
)

// Paging picks a page. The zero value is the first.
type Paging struct {
	After string `query:"after" doc:"The next of the page before."`
	Limit int    `query:"limit" minimum:"0" maximum:"1000" doc:"Default: 50."`
}

// Page is one stretch of a list.
type Page[Item any] struct {
	Items []Item `json:"items"`
	// Next is the After of the following page, and empty on the last.
	Next string `json:"next,omitempty"`
	// Total counts all that match, on the first page of a list that can. With AtLeast, the count stopped there.
	Total   *int `json:"total,omitempty"`
	AtLeast bool `json:"at_least,omitzero"`
}
