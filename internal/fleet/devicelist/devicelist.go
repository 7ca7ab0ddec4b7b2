// Package devicelist reads a table of device ids and labels, as spreadsheets save it.
//
// The header is the first row with a column for the id. It decides the separator,
// and whatever stands above it is a title. A column "compatible" names the board, and every other is a label.
package devicelist

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// MaxBytes is the size limit of a list.
const MaxBytes = 32 << 20

// List is a list that has been checked.
type List struct {
	// Keys are the label keys that the header names.
	Keys []string
	// Rows has each device once.
	Rows []Row
}

// Row is one device. An empty cell says nothing.
type Row struct {
	Line       int
	ID         statement.DeviceID
	Labels     map[string]string
	Compatible string
}

var refuse = reason.BadDeviceList.Because

// rounded is how a spreadsheet shows a long serial number, and then saves it.
var rounded = regexp.MustCompile(`^\d([.,]\d+)?[eE]\+\d+$`)

// fence ends a list that was copied out of Markdown.
var fence = []string{"```"}

// Read reads a whole list, or says which line is wrong.
func Read(file io.Reader) (List, error) {
	text, err := readText(file)
	if err != nil {
		return List{}, err
	}
	head, body, err := findHeader(text)
	if err != nil {
		return List{}, err
	}
	return head.read(body)
}

// readText returns a file as UTF-8, with plain line ends.
func readText(file io.Reader) (string, error) {
	content, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	switch {
	case err != nil:
		return "", refuse("the list broke off: %v", err)
	case len(content) > MaxBytes:
		return "", reason.TooLarge.Because("the list is over the limit of %d MiB", MaxBytes>>20).Then("import it in parts")
	case bytes.HasPrefix(content, []byte("PK\x03\x04")):
		return "", refuse("this is a workbook, not a CSV file").Then(`save the sheet as "CSV UTF-8"`)
	}
	if content, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), content); err != nil {
		return "", refuse("the list's text cannot be read: %v", err)
	}
	// Lists that were joined end to end each bring a byte order mark.
	text := strings.NewReplacer("\r\n", "\n", "\r", "\n", "\uFEFF", "").Replace(string(content))
	if bad := strings.IndexFunc(text, func(r rune) bool { return r == '\uFFFD' || r == 0 }); bad >= 0 {
		return "", refuse("line %d is not UTF-8 text", strings.Count(text[:bad], "\n")+1).Then(`save the sheet as "CSV UTF-8"`)
	}
	return text, nil
}

func (h header) read(body string) (List, error) {
	list := List{Keys: slices.DeleteFunc(slices.Clone(h.keys), func(key string) bool { return !isLabel(key) })}
	first := map[statement.DeviceID]Row{}
	for reader := newReader(body, h.separator); ; {
		cells, err := reader.Read()
		if errors.Is(err, io.EOF) {
			return list, nil
		} else if malformed, ok := errors.AsType[*csv.ParseError](err); ok {
			return List{}, refuse("line %d: %v", h.line+malformed.StartLine, malformed.Err).Then(`put a cell with a quote in quotes, and double that quote`)
		}
		line, _ := reader.FieldPos(0)
		// Lists that were joined end to end repeat their header.
		keys := keysOf(cells)
		if len(keys) == 0 || slices.Equal(keys, h.keys) || slices.Equal(keys, fence) {
			continue
		}
		if h.replacedBy(keys) {
			return List{}, refuse("line %d is another header, with other columns than line %d", h.line+line, h.line).Then("import each list by itself")
		}
		row, err := h.row(h.line+line, cells)
		if err != nil {
			return List{}, err
		}
		switch earlier, repeated := first[row.ID]; {
		case !repeated:
			first[row.ID], list.Rows = row, append(list.Rows, row)
		case !maps.Equal(earlier.Labels, row.Labels):
			return List{}, refuse("lines %d and %d give device %s different labels", earlier.Line, row.Line, row.ID)
		case earlier.Compatible != row.Compatible:
			return List{}, refuse("lines %d and %d give device %s different compatibles", earlier.Line, row.Line, row.ID)
		}
	}
}

func (h header) row(line int, cells []string) (Row, error) {
	row := Row{Line: line, Labels: map[string]string{}}
	if h.assumed {
		if err := checkBare(line, cells); err != nil {
			return row, err
		}
	}
	for i, cell := range cells {
		switch cell = strings.TrimSpace(cell); {
		case cell == "":
		case i >= len(h.keys) || h.keys[i] == "":
			return row, refuse("line %d has %q in column %d, which the header does not name", line, reason.Clip(cell, 40), i+1).
				Then("name the column, or put a cell with %q in it in quotes", h.separator)
		case h.keys[i] == protocol.KeyID:
			row.ID = statement.DeviceID(cell)
		case h.idsOnly:
		case h.keys[i] == protocol.KeyCompatible:
			if !statement.IsLabel(cell) {
				return row, refuse("line %d: the compatible is too long, or is not plain text", line)
			}
			row.Compatible = strings.ReplaceAll(cell, "\u00a0", " ") // As copied from a web page, it would match no bundle.
		default:
			if err := protocol.CheckLabel(h.keys[i], cell); err != nil {
				return row, refuse("line %d: %v", line, err)
			}
			row.Labels[h.keys[i]] = cell
		}
	}
	if err := row.ID.Check(); err != nil {
		return row, refuse("line %d: %v", line, err)
	}
	switch {
	case rounded.MatchString(string(row.ID)):
		return row, refuse("line %d has the id %s: the spreadsheet took it for a number, and has lost digits", line, row.ID).
			Then("format the column as text, and enter the ids again")
	case len(h.keys) == 1 && strings.ContainsAny(string(row.ID), separators):
		return row, refuse("line %d has more columns than the header, which names only the id", line)
	}
	return row, nil
}

func newReader(text string, separator rune) *csv.Reader {
	reader := csv.NewReader(strings.NewReader(text))
	// With tabs, trimming would swallow empty cells.
	reader.Comma, reader.FieldsPerRecord, reader.TrimLeadingSpace = separator, -1, separator != '\t'
	return reader
}
