package devicelist

import (
	"bufio"
	"encoding/csv"
	"errors"
	"io"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxRowBytes bounds the cells that are held at once, and the search for the end of a quote.
const maxRowBytes = 64 << 10

// blanks are all that an empty line has.
const blanks = separators + " \f"

// readText returns a file as UTF-8, with plain line ends.
func readText(file io.Reader) (string, error) {
	var content lines
	limited := &io.LimitedReader{R: file, N: MaxBytes + 1}
	if _, err := io.Copy(&content, transform.NewReader(limited, unicode.BOMOverride(encoding.Nop.NewDecoder()))); err != nil {
		return "", refuse("the list broke off: %v", err)
	}
	if err := CheckSize(MaxBytes + 1 - limited.N); err != nil {
		return "", err
	}
	text := content.text.String()
	if strings.HasPrefix(text, "PK\x03\x04") {
		return "", refuse("this is a workbook, not a CSV file").Then(`save the sheet as "CSV UTF-8"`)
	}
	if content.excess != nil {
		return "", content.excess
	}
	// Lists that were joined end to end each bring a byte order mark.
	text = strings.ReplaceAll(strings.ReplaceAll(strings.ReplaceAll(text, "\r\n", "\n"), "\r", "\n"), "\uFEFF", "")
	if bad := strings.IndexFunc(text, func(r rune) bool { return r == '\uFFFD' || r == 0 }); bad >= 0 {
		return "", refuse("line %d is not UTF-8 text", strings.Count(text[:bad], "\n")+1).Then(`save the sheet as "CSV UTF-8"`)
	}
	return text, nil
}

// position is the start of a line. It is a value, so that a row can be read again with another separator.
type position struct {
	rest string
	line int
	// buffer spares each row with a quote a new one.
	buffer *bufio.Reader
}

// record is one row as it was written.
type record struct {
	line  int
	text  string
	cells []string
	// next is below it.
	next position
}

func (p position) text() string {
	line, _, _ := strings.Cut(p.rest, "\n")
	return line
}

func (p position) nextLine() position {
	_, p.rest, _ = strings.Cut(p.rest, "\n")
	p.line++
	return p
}

// skipEmpty passes over lines with nothing but separators.
func (p position) skipEmpty() position {
	filled := strings.TrimLeft(p.rest, blanks+"\n")
	if filled == "" {
		p.rest = ""
		return p
	}
	empty := p.rest[:strings.LastIndexByte(p.rest[:len(p.rest)-len(filled)], '\n')+1]
	p.rest, p.line = p.rest[len(empty):], p.line+strings.Count(empty, "\n")
	return p
}

func (p position) read(separator rune) (record, error) {
	row := record{line: p.line, text: p.text(), next: p.nextLine()}
	if len(row.text) > maxRowBytes {
		return row, errLongLine(p.line)
	}
	if !strings.Contains(row.text, `"`) {
		row.cells = strings.Split(row.text, string(separator))
		return row, nil
	}
	reader := p.csvReader(p.rest[:min(len(p.rest), maxRowBytes+1)], separator)
	cells, err := reader.Read()
	if errors.Is(err, csv.ErrBareQuote) {
		// As in ="007" or 7" panel. Such a row ends with its line, so that it can swallow no other.
		reader = p.csvReader(row.text+"\n", separator)
		reader.LazyQuotes = true
		if row.cells, err = reader.Read(); err == nil && !strings.HasSuffix(row.cells[len(row.cells)-1], "\n") {
			return row, nil
		}
	} else if end := reader.InputOffset(); err == nil && end <= maxRowBytes {
		row.text, row.cells = strings.TrimSuffix(p.rest[:end], "\n"), cells
		row.next.rest, row.next.line = p.rest[end:], p.line+strings.Count(row.text, "\n")+1
		return row, nil
	}
	return row, errOpenQuote(p.line)
}

func errLongLine(line int) error {
	return refuse("line %d is longer than the limit of %d KiB", line, maxRowBytes>>10).Then("put one device on each line")
}

func errOpenQuote(line int) error {
	return refuse("line %d has a quote that does not end with its cell", line).Then("put a cell with a quote in quotes, and double that quote")
}

func (p position) csvReader(text string, separator rune) *csv.Reader {
	p.buffer.Reset(strings.NewReader(text))
	reader := csv.NewReader(p.buffer)
	// With tabs, trimming would swallow empty cells.
	reader.Comma, reader.TrimLeadingSpace = separator, separator != '\t'
	return reader
}
