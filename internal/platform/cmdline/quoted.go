package cmdline

import "strings"

// QuotedRows lays out lines of outside text for Table, in the column after so many empty ones.
// The bar keeps any of them from passing for a row of the table.
func QuotedRows(emptyColumns int, text string) (rows [][]string) {
	for line := range strings.Lines(text) {
		rows = append(rows, append(make([]string, emptyColumns), "| "+line))
	}
	return rows
}
