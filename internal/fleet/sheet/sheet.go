// Package sheet writes the fleet's lists as CSV in which text stays text.
package sheet

import (
	"encoding/csv"
	"io"
	"mime"
	"net/http"
	"regexp"
	"strings"

	"pawl/internal/fleet"
)

// Table is the columns of one kind of list.
type Table[Item any] struct {
	header []string
	row    func(Item) []string
}

// Pages fetches one page of a list.
type Pages[Item any] func(fleet.Paging) (fleet.Page[Item], error)

// Write writes a whole list. It writes nothing if the first page fails.
func (t Table[Item]) Write(to io.Writer, fetch Pages[Item]) error {
	out, rows := csv.NewWriter(to), [][]string{t.header}
	for after, more := "", true; more; rows = nil {
		page, err := fetch(fleet.Paging{After: after, Limit: fleet.MaxPageSize})
		if err != nil {
			return err
		}
		for _, item := range page.Items {
			rows = append(rows, guarded(t.row(item)))
		}
		if err := out.WriteAll(rows); err != nil {
			return err
		}
		after, more = page.Next, page.Next != ""
	}
	return nil
}

// Serve answers with a whole list as a file, or returns why its first page fails.
// A later failure breaks the connection, so that half a list cannot pass for all of it.
func (t Table[Item]) Serve(w http.ResponseWriter, name string, fetch Pages[Item]) error {
	begun := false
	err := t.Write(w, func(paging fleet.Paging) (fleet.Page[Item], error) {
		page, err := fetch(paging)
		if err == nil && !begun {
			begun = true
			w.Header().Set("Content-Type", "text/csv; charset=utf-8")
			w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name + ".csv"}))
		}
		return page, err
	})
	if err != nil && begun {
		panic(http.ErrAbortHandler)
	}
	return err
}

// guarded keeps a spreadsheet from running a cell as a formula. One that is set to split
// at semicolons or tabs would find further cells within it, and so those are guarded too.
func guarded(cells []string) []string {
	for i, cell := range cells {
		cells[i] = formula.ReplaceAllString(strings.ToValidUTF8(cell, "\uFFFD"), "$1'$2")
	}
	return cells
}

var formula = regexp.MustCompile(`(^|[;\t\r\n])( *"?[=+\-@]|^[\t\r])`)
