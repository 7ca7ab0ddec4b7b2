package devicelist

import (
	"slices"
	"strings"

	"pawl/internal/wire/protocol"
)

const (
	separators = ",;\t|"
	// maxTitleLines is how far down the header may stand.
	maxTitleLines = 50
	// maxHeaderBytes bounds the search for the end of a quote in a title.
	maxHeaderBytes = 64 << 10
)

// idNames are the spellings of the id's column, after keysOf.
var idNames = []string{"id", "device", "device-id", "device_id", "deviceid"}

type header struct {
	// line is its last.
	line      int
	separator rune
	// keys are by column. An unnamed column has none.
	keys []string
	// idsOnly passes over the other columns. assumed means that the list has no header of its own.
	idsOnly, assumed bool
}

var errNoHeader = refuse(`no header names a column "id" or "device"`).Then(`begin the list with a line such as: id,site,ring`)

// findHeader also returns the text below the header.
func findHeader(text string) (header, string, error) {
	for line := 1; text != "" && line <= maxTitleLines; line++ {
		for _, separator := range separators {
			reader := newReader(text[:min(len(text), maxHeaderBytes)], separator)
			cells, err := reader.Read()
			if keys := keysOf(cells); err == nil && slices.Contains(keys, protocol.KeyID) {
				// A heading in quotes may go on over several lines.
				end := reader.InputOffset()
				found := header{line: line + strings.Count(text[:end-1], "\n"), separator: separator, keys: keys}
				return found, text[end:], found.check()
			}
		}
		_, text, _ = strings.Cut(text, "\n")
	}
	return header{}, "", errNoHeader
}

// keysOf spells a header's cells as label keys: "Hardware Rev" is hardware-rev.
func keysOf(cells []string) []string {
	keys := make([]string, len(cells))
	for i, cell := range cells {
		if keys[i] = strings.Join(strings.Fields(strings.ToLower(cell)), "-"); slices.Contains(idNames, keys[i]) {
			keys[i] = protocol.KeyID
		}
	}
	for len(keys) > 0 && keys[len(keys)-1] == "" {
		keys = keys[:len(keys)-1]
	}
	return keys
}

// replacedBy reports whether a row is a header too: it names an id, and has a column's name where its own id belongs.
func (h header) replacedBy(keys []string) bool {
	id := slices.Index(h.keys, protocol.KeyID)
	return slices.Contains(keys, protocol.KeyID) && id < len(keys) && keys[id] != "" && slices.Contains(h.keys, keys[id])
}

func isLabel(key string) bool {
	return key != "" && key != protocol.KeyID && key != protocol.KeyCompatible
}

func (h header) check() error {
	labels := 0
	for i, key := range h.keys {
		switch {
		case key == "":
		case slices.Index(h.keys, key) < i:
			return h.checkColumn(key)
		case isLabel(key):
			if err := protocol.CheckLabel(key, "any"); err != nil {
				return refuse("line %d, column %d: %v", h.line, i+1, err).Then("rename or remove the column")
			}
			if labels++; labels > protocol.MaxLabels {
				return refuse("line %d names more than the limit of %d labels", h.line, protocol.MaxLabels)
			}
		}
	}
	return nil
}

// checkColumn refuses a header with two columns for a key that it has.
func (h header) checkColumn(key string) error {
	first := slices.Index(h.keys, key) + 1
	if gap := slices.Index(h.keys[first:], key) + 1; gap > 0 {
		return refuse("line %d: columns %d and %d both stand for %s", h.line, first, first+gap, key).Then("rename or remove one of them")
	}
	return nil
}
