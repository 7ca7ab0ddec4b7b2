package devicelist

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/internal/wire/visible"
)

// maxTitleLines is how many rows may stand above the header.
const maxTitleLines = 50

// reader goes through a list once.
type reader struct {
	known Known
	// idsOnly lets the other columns hold anything, and a list do without a header.
	idsOnly bool
	// adopts takes the other columns for a target token and attributes.
	adopts bool

	list List
	// separators are those that a header may have, the likeliest first.
	separators string
	head       header
	// slots has, for each of the header's columns, its place among the list's, or -1. It is nil until the header has a row.
	slots []int
	// titles stand above the header, and may come again on each page.
	titles []position
	// rowOf finds a device among the list's rows.
	rowOf map[statement.DeviceID]int32
}

func (r *reader) readAlone(file io.Reader) (List, error) {
	list, err := r.read(file)
	if err != nil {
		return List{}, err
	}
	return list, CheckNew(list.Rows, nil)
}

func (r *reader) read(file io.Reader) (List, error) {
	text, err := readText(file)
	if err != nil {
		return List{}, err
	}
	r.separators, r.rowOf = separators, map[statement.DeviceID]int32{}
	at, err := r.findHeader(position{rest: text, line: 1, buffer: bufio.NewReader(nil)})
	for above := at.line; err == nil; {
		if at = at.skipEmpty(); at.rest == "" {
			break
		}
		var empty bool
		if at, empty, err = r.step(at, at.line > above); !empty {
			above = at.line
		}
	}
	if err == nil {
		err = r.useHeader()
	}
	if err == nil {
		err = cmp.Or(r.checkSecrets(), r.checkTitles(), r.list.checkOutliers(r.known, r.isBare()))
	}
	if err != nil {
		return List{}, err
	}
	for i, row := range r.list.Skipped.Rows {
		r.list.Skipped.Rows[i].Text = strings.Clone(r.list.shown(row.Text))
	}
	return r.list, nil
}

// isBare reports whether the list has no header of its own.
func (r *reader) isBare() bool { return r.head.line == 0 }

// findHeader returns the position below the first row that names an id.
func (r *reader) findHeader(start position) (position, error) {
	var titles []position
	for at := start.skipEmpty(); at.rest != "" && len(titles) < maxTitleLines; at = at.nextLine().skipEmpty() {
		if found, ok := r.headerAt(at); ok {
			for _, title := range titles {
				r.skipTitle(title)
			}
			r.setHeader(found)
			return found.next, nil
		}
		if declared, ok := declaredSeparator(at.text()); ok {
			r.separators = declared + separators
		}
		titles = append(titles, at)
	}
	if r.adopts {
		return start, refuse(`no header names a column "id" or "controllerId"`).Then("begin the list with a line such as: id,token,version")
	}
	if !r.idsOnly {
		what := `no header names a column "id" or "device"`
		if len(titles) > 0 {
			what += fmt.Sprintf(": line %d is %q", titles[0].line, clipped(withoutTokens(titles[0].text())))
		}
		return start, refuse("%s", what).Then("begin the list with a line such as: id,site,ring")
	}
	r.head = header{separator: ',', keys: []string{protocol.KeyID}, named: []string{protocol.KeyID}}
	return start, nil
}

func (r *reader) setHeader(h header) {
	r.head, r.list.hasSecrets = h, r.list.hasSecrets || slices.ContainsFunc(h.keys, isTokenColumn)
}

func (r *reader) skipTitle(at position) {
	if r.skip(at.line, at.text(), "it stands above the header"); len(r.titles) < maxTitleLines {
		r.titles = append(r.titles, at)
	}
}

func (r *reader) skip(line int, text, why string) {
	if r.list.Skipped.Count++; len(r.list.Skipped.Rows) < fleet.MaxImportSample {
		r.list.Skipped.Rows = append(r.list.Skipped.Rows, fleet.SkippedRow{Line: line, Text: text, Why: why})
	}
}

// step takes one row, and returns the position below it.
func (r *reader) step(at position, setApart bool) (next position, empty bool, err error) {
	row, err := at.read(r.head.separator)
	if err == nil && !slices.ContainsFunc(row.cells, func(cell string) bool { return tidy(cell) != "" }) {
		return row.next, true, nil
	}
	found, isHeader := r.headerOf(row, r.head.separator)
	// With another separator, a header is one cell, or has quotes in the wrong places.
	mayHaveOther := err != nil || strings.ContainsAny(strings.Join(row.cells, ""), r.separators)
	if !isHeader && mayHaveOther {
		found, isHeader = r.headerAt(at)
		isHeader = isHeader && r.isPasted(found, row)
	}
	if isHeader {
		if isHeader, err = r.head.givesWayTo(found, r.slots == nil, setApart); isHeader {
			return found.next, false, r.replaceHeader(found)
		}
	}
	if err != nil {
		return at, false, err
	}
	return row.next, false, r.take(row, setApart)
}

// isPasted tells a header with another separator from a device with a label such as "name;id".
func (r *reader) isPasted(found header, row record) bool {
	return r.slots == nil && !hasDigit(cellAt(row.cells, r.head.id)) || r.head.continuedBy(found) || countFilled(row.cells) <= 1
}

func countFilled(cells []string) (filled int) {
	for _, cell := range cells {
		if tidy(cell) != "" {
			filled++
		}
	}
	return filled
}

func (r *reader) replaceHeader(next header) error {
	switch {
	case r.slots == nil && r.list.columns == nil:
		r.skipTitle(position{rest: r.head.text, line: r.head.line, buffer: next.next.buffer})
		r.setHeader(next)
		return nil
	case r.head.continuedBy(next):
		r.skip(next.line, next.text, "it repeats the header")
		r.head, r.slots = next, nil
		return r.useHeader()
	case r.isTitle(next.record):
		r.skip(next.line, next.text, "it repeats the title")
		return nil
	}
	return refuse("line %d is another header, with other columns than line %d", next.line, r.head.line).
		Then("remove what stands above the real header, or import each list by itself")
}

func (r *reader) isTitle(row record) bool {
	return slices.ContainsFunc(r.titles, func(title position) bool {
		return strings.HasPrefix(title.rest, row.text) && isLineEnd(title.rest[len(row.text):])
	})
}

func isLineEnd(rest string) bool { return rest == "" || rest[0] == '\n' }

// useHeader settles that the header is no title.
func (r *reader) useHeader() error {
	if r.slots != nil {
		return nil
	}
	if r.list.columns == nil {
		columns := slices.DeleteFunc(slices.Clone(r.head.keys), func(key string) bool { return key == "" || key == protocol.KeyID })
		// A list of ids may have any number of columns, and a few are enough to tell a device from a sum.
		if r.list.columns = columns; !r.adopts {
			r.list.columns = columns[:min(len(columns), protocol.MaxLabels+1)]
		}
	}
	if err := r.checkHeader(); err != nil {
		return err
	}
	for _, key := range r.head.keys {
		r.slots = append(r.slots, slices.Index(r.list.columns, key))
	}
	return nil
}

func (r *reader) checkHeader() error {
	if r.adopts {
		return r.head.checkAdopted()
	}
	return r.head.check(r.idsOnly)
}

// take adds a row that is no header to the list, or skips it.
func (r *reader) take(from record, setApart bool) (err error) {
	written := ""
	if r.head.id < len(from.cells) {
		written = strings.TrimSpace(from.cells[r.head.id])
	}
	row := Row{Line: from.line, ID: statement.DeviceID(written), exact: r.head.isExact() && written != "", setApart: setApart}
	if id := statement.DeviceID(idOf(written)); !row.exact && id != row.ID {
		if row.exact = r.known(row.ID); !row.exact {
			row.ID = id
		}
	}
	if why := r.noteIn(from, string(row.ID)); why != "" && !row.exact && !r.known(row.ID) {
		r.skip(from.line, from.text, why)
		return nil
	}
	if err := cmp.Or(r.useHeader(), r.checkID(row, from)); err != nil {
		return err
	}
	if row.values, err = r.valuesOf(from); err != nil {
		return err
	}
	at, repeated := r.rowOf[row.ID]
	if !repeated {
		r.rowOf[row.ID], r.list.Rows = int32(len(r.list.Rows)), append(r.list.Rows, row)
		return nil
	}
	earlier := r.list.Rows[at]
	if !r.idsOnly && earlier.values != row.values {
		return r.list.disagreement(earlier, row)
	}
	r.skip(from.line, from.text, fmt.Sprint("it repeats line ", earlier.Line))
	return nil
}

// noteIn says why a row is surely no device, or is empty.
func (r *reader) noteIn(row record, id string) string {
	if _, declares := declaredSeparator(row.text); declares {
		return "it names the separator"
	}
	if why := noteOf(row, id, r.head.id); why != "" || !r.isTitle(row) {
		return why
	}
	return "it repeats the title"
}

func (r *reader) checkID(row Row, from record) error {
	id := string(row.ID)
	if id == "" {
		return refuse("line %d has no id: it is %q", row.Line, r.list.shown(from.text)).Then("enter the id, or remove the row")
	}
	if r.isBare() {
		if err := checkBare(from, id); err != nil {
			return err
		}
	}
	found := idFault(id, r.list.hasSecrets)
	if isGuarded := tidy(cellAt(from.cells, r.head.id)) != id; id[0] == '=' && !isGuarded {
		found = &fault{"that is a formula", "save the sheet with values, not formulas"}
	}
	// A row with another separator is one cell, but for a comma in its text.
	if strings.ContainsAny(id, separators) && (countFilled(from.cells) == 1 || r.head.separator == ',' && strings.Contains(id, ";")) {
		found = cmp.Or(found, &fault{
			fmt.Sprintf("that is a row with more columns or another separator than the header on line %d", r.head.line),
			"give such rows a header of their own",
		})
	}
	if found != nil && !row.exact && !r.known(row.ID) {
		return refuse("line %d has the id %q: %s", row.Line, r.list.shown(id), found.what).Then("%s", found.next+orExact)
	}
	if err := row.ID.Check(); err != nil && r.list.hasSecrets {
		return refuse("line %d has an id that is too long, or has a control character", row.Line)
	} else if err != nil {
		return refuse("line %d: %v", row.Line, err)
	}
	return nil
}

// valuesOf checks a row's other cells, and puts them in the order of the list's columns.
func (r *reader) valuesOf(row record) (string, error) {
	values := make([]string, len(r.list.columns))
	for i, cell := range row.cells {
		value, guarded := valueOf(cell)
		switch {
		case value == "", i == r.head.id:
			continue
		case i >= len(r.head.keys) || r.head.keys[i] == "":
			return "", refuse("line %d has %q in column %d, which the header on line %d does not name", row.line, r.list.shown(value), i+1, r.head.line).
				Then("name the column, or put a cell with %q in it in quotes", r.head.separator)
		case !r.idsOnly:
			if err := r.checkValue(row.line, r.head.keys[i], value, guarded); err != nil {
				return "", err
			}
		}
		if slot := r.slots[i]; slot >= 0 {
			values[slot] = value
		}
	}
	return strings.Join(values, valueEnd), nil
}

func (r *reader) checkValue(line int, key, value string, guarded bool) error {
	if found := valueFault(value); found != nil && !guarded {
		return refuse("line %d has %q in column %s: %s", line, r.list.shown(value), key, found.what).Then(`%s; if it is meant, write ="%s"`, found.next, r.list.shown(value))
	}
	if isCutGuard := !guarded && strings.HasPrefix(value, `="`) && strings.Count(value, `"`) == 1; isCutGuard {
		return errOpenQuote(line)
	}
	if at := strings.IndexFunc(value, unicode.IsControl); at >= 0 {
		control, _ := utf8.DecodeRuneInString(value[at:])
		return refuse("line %d has %s in column %s", line, visible.Describe(control), key).Then("remove it, or close the quote that is open there")
	}
	switch {
	case r.adopts: // The whole row is checked as an adoption.
	case key == protocol.KeyCompatible:
		if !statement.IsLabel(value) {
			return refuse("line %d: the compatible is too long", line)
		}
	default:
		if err := protocol.CheckLabel(key, value); err != nil {
			return refuse("line %d: %v", line, err)
		}
	}
	return nil
}

func (l List) disagreement(earlier, later Row) error {
	one, other := strings.Split(earlier.values, valueEnd), strings.Split(later.values, valueEnd)
	column := 0
	for one[column] == other[column] {
		column++
	}
	if l.hasSecrets {
		return refuse("lines %d and %d give one device different values for %s", earlier.Line, later.Line, l.columns[column]).Then("keep one of the rows")
	}
	return refuse("lines %d and %d give device %s different values for %s: %q and %q",
		earlier.Line, later.Line, later.ID, l.columns[column], clipped(one[column]), clipped(other[column])).Then("keep one of the rows")
}

// checkTitles refuses a device above the header, where sorting the sheet has put it.
func (r *reader) checkTitles() error {
	if len(r.list.Rows) == 0 {
		return nil
	}
	model := string(r.list.Rows[0].ID)
	for _, title := range r.titles {
		row, _ := title.read(r.head.separator) // One that cannot be read is no device.
		if id := idOf(cellAt(row.cells, r.head.id)); countFilled(row.cells) <= len(r.head.named) && isNumberedLike(id, model) {
			return refuse("line %d looks like device %s, and stands above the header", row.line, r.list.shown(id)).Then("move the header to the top, or remove the row")
		}
	}
	return nil
}
