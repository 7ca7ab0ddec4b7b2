package devicelist

import (
	"slices"
	"strings"

	"pawl/internal/wire/protocol"
)

const (
	separators = ",;\t|"
	// exactID names a column whose ids are taken as they are written.
	exactID = "exact-id"
)

// idNames are the spellings of the id's column, after keyOf.
var idNames = []string{"id", "device", "device-id", "device_id", "deviceid", exactID}

type header struct {
	record
	separator rune
	// keys are by column. An unnamed column has none.
	keys []string
	// id is the id's column, and idName its spelling.
	id     int
	idName string
	// named are the keys, sorted.
	named []string
}

// keyOf spells a header's cell as a label key: "Hardware Rev" is hardware-rev.
func keyOf(cell string) string {
	name, _ := valueOf(cell)
	if name = strings.ToLower(name); strings.ContainsAny(name, " \t\n") {
		return strings.Join(strings.Fields(name), "-")
	}
	return name
}

// headerOf reads a row as a header, if it names an id.
func (r *reader) headerOf(row record, separator rune) (header, bool) {
	namesID := func(key string) bool { return slices.Contains(idNames, key) }
	// hawkBit's own table has an id too, which is the number of its row.
	if r.adopts && slices.ContainsFunc(row.cells, isControllerID) {
		namesID = isControllerID
	}
	id := slices.IndexFunc(row.cells, func(cell string) bool { return cell != "" && namesID(keyOf(cell)) })
	if id < 0 {
		return header{}, false
	}
	h := header{record: row, separator: separator, id: id, idName: keyOf(row.cells[id]), keys: make([]string, len(row.cells))}
	for i, cell := range row.cells {
		if h.keys[i] = keyOf(cell); namesID(h.keys[i]) {
			h.keys[i] = protocol.KeyID
		} else if r.adopts {
			h.keys[i] = adoptedKey(h.keys[i])
		}
		if h.keys[i] != "" {
			h.named = append(h.named, h.keys[i])
		}
	}
	slices.Sort(h.named)
	return h, true
}

// headerAt tries a line with each separator that a header may have.
func (r *reader) headerAt(at position) (header, bool) {
	for _, separator := range r.separators {
		if row, err := at.read(separator); err == nil {
			if h, found := r.headerOf(row, separator); found {
				return h, true
			}
		}
	}
	return header{}, false
}

// declaredSeparator reads the line sep=; that tells Excel how to open a file.
func declaredSeparator(line string) (string, bool) {
	rest, found := strings.CutPrefix(strings.ToLower(strings.TrimLeft(line, `"`)), "sep=")
	if !found || rest == "" || !strings.ContainsAny(rest[:1], separators+":^~") {
		return "", false
	}
	return rest[:1], strings.Trim(rest[1:], separators+`" `) == ""
}

func (h header) isExact() bool { return h.idName == exactID }

func (h header) hasKey(key string) bool {
	_, found := slices.BinarySearch(h.named, key)
	return found
}

// continuedBy reports whether another header goes on with the same table, in whatever order and with whatever separator.
func (h header) continuedBy(next header) bool {
	// A title such as "Device" has the same columns as a header "id".
	mayBeTitle := len(h.named) == 1 && h.idName != next.idName && !h.isExact() && !next.isExact()
	return slices.Equal(h.named, next.named) && !mayBeTitle
}

// givesWayTo decides whether a row that has a cell such as "id" is a header, or a device with such a label.
// first means that it would be this header's first row.
func (h header) givesWayTo(next header, first, setApart bool) (bool, error) {
	id := cellAt(next.cells, h.id)
	mayFollowTitle := first && setApart && h.id > 0
	switch {
	case next.separator != h.separator:
		return true, nil
	case h.isExact():
		// Here even "device" is an id.
		beginsList := next.id == h.id && (next.isExact() || next.idName == protocol.KeyID)
		return beginsList || len(h.named) > 1 && h.continuedBy(next), nil
	case id == "", h.hasKey(cellAt(next.keys, h.id)):
		return true, nil
	case first && len(next.named) > len(h.named):
		return true, nil
	case hasDigit(id) && !mayFollowTitle:
		return false, nil
	}
	// Ids tend to have digits, so the row below may show which column has them.
	below, _ := next.next.skipEmpty().read(h.separator) // A row that cannot be read shows nothing.
	if inOld, inNew := hasDigit(cellAt(below.cells, h.id)), hasDigit(cellAt(below.cells, next.id)); inOld != inNew {
		return inNew, nil
	}
	switch {
	case !setApart && (!first || h.id == 0):
		return false, nil
	case mayFollowTitle && !hasDigit(id):
		return true, nil
	}
	return false, refuse("lines %d and %d could both be the header", h.line, next.line).Then("remove the one that is not" + orExact)
}

func cellAt(cells []string, column int) string {
	if column >= len(cells) {
		return ""
	}
	return tidy(cells[column])
}

func isLabel(key string) bool {
	return key != "" && key != protocol.KeyID && key != protocol.KeyCompatible
}

// check refuses columns that cannot be labels. With idsOnly, only the id's column counts.
func (h header) check(idsOnly bool) error {
	labels, columns := 0, map[string]int{}
	for i, key := range h.keys {
		if key == "" || idsOnly && key != protocol.KeyID {
			continue
		}
		if earlier, repeated := columns[key]; repeated {
			return refuse("line %d: columns %d and %d both stand for %s", h.line, earlier+1, i+1, key).Then("rename or remove one of them")
		}
		if columns[key] = i; !isLabel(key) {
			continue
		}
		if isTokenColumn(key) && !isVagueTokenColumn(key) {
			return errTokenColumn(h.line, key)
		}
		if err := protocol.CheckLabel(clipped(key), "any"); err != nil {
			return refuse("line %d, column %d: %v", h.line, i+1, err).Then("rename or remove the column")
		}
		if labels++; labels > protocol.MaxLabels {
			return refuse("line %d names more than the limit of %d labels", h.line, protocol.MaxLabels)
		}
	}
	return nil
}
