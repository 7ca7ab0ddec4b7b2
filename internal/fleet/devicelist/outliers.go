package devicelist

import (
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// A sum or a footer in any language shows by being unlike the devices around it. So may a
// device, which is why such a row is refused and never skipped.

// profile is what a list's rows are like.
type profile struct {
	first Row
	rows  int
	// wordy ids have no digit, spaced ones have a space, and short ones are numbers that could count the rows.
	wordy, spaced, short int
	columns              []column
}

type column struct {
	key, first     string
	texts, figures int
	// sum is of the rows above the one that is judged.
	sum float64
}

func (l List) profile() profile {
	p := profile{first: l.Rows[0], rows: len(l.Rows)}
	firsts := strings.Split(p.first.values, valueEnd)
	for i, key := range l.columns {
		p.columns = append(p.columns, column{key: key, first: firsts[i]})
	}
	for _, row := range l.Rows {
		id := string(row.ID)
		p.wordy += oneIf(!hasDigit(id))
		p.spaced += oneIf(hasSpace(id))
		p.short += oneIf(isDigits(id) && len(id) <= len(strconv.Itoa(p.rows)))
		for i, value := range strings.Split(row.values, valueEnd) {
			if isFigure(value) {
				p.columns[i].figures++
			} else if value != "" {
				p.columns[i].texts++
			}
		}
	}
	return p
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func hasSpace(id string) bool { return strings.Contains(id, " ") }

// checkOutliers refuses the first row that is more likely a note than a device. A bare list has no header.
func (l List) checkOutliers(known Known, bare bool) error {
	if len(l.Rows) == 0 {
		return nil
	}
	p := l.profile()
	for above, row := range l.Rows {
		values := strings.Split(row.values, valueEnd)[:len(p.columns)]
		// The first line of a list with no header may be a header that names no id.
		row.setApart = row.setApart || bare && above == 0
		if what := p.doubt(row, values, above); what != "" && !row.exact && !known(row.ID) {
			return refuse("line %d has the id %q, and looks like %s", row.Line, l.shown(string(row.ID)), what).Then("correct or remove the row" + orExact)
		}
		for i, value := range values {
			p.columns[i].sum += numberIn(value)
		}
	}
	return l.checkDigits(known)
}

// isRare reports whether few ids are of a kind. A footer is never first, which decides it in a short list.
func (p profile) isRare(kind int, firstIsOne bool) bool {
	others := p.rows - kind
	return others > kind || !firstIsOne && 2*others >= kind
}

// signs are what a row's other cells show.
type signs struct {
	filled, texts, keys int
	// lacking: it has nothing or a number where most rows have text. misplaced: a number.
	lacking, misplaced bool
	// adds: it has the count of the rows above, or a column's sum.
	adds bool
	// shifted: a cell is like an id, and its column's first is not.
	shifted bool
}

func (p profile) signsOf(values []string, above int) (s signs) {
	for i, value := range values {
		c := p.columns[i]
		holdsText := c.texts > 0 && 2*c.texts >= p.rows-1
		switch {
		case value == "":
			s.lacking = s.lacking || holdsText
			continue
		case isFigure(value):
			number := numberIn(value)
			s.lacking, s.misplaced = s.lacking || holdsText, s.misplaced || holdsText
			s.adds = s.adds || number > 0 && (number == float64(above) || math.Abs(number-c.sum) < 0.005)
		default:
			s.texts++
			s.keys += oneIf(keyOf(value) == c.key)
		}
		s.filled++
		s.shifted = s.shifted || isNumberedLike(value, string(p.first.ID)) && c.first != "" && !hasDigit(c.first)
	}
	return s
}

var timeStamp = regexp.MustCompile(`\b(\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4})\b`)

// doubt says what a row looks like, if that is not a device.
func (p profile) doubt(row Row, values []string, above int) string {
	const sum, note = "a sum, not a device", "a heading or a footer, not a device"
	id := string(row.ID)
	if p.isCount(id, values, above) {
		return sum
	}
	if isSerial(id) {
		return ""
	}
	wordy := !hasDigit(id) && p.isRare(p.wordy, !hasDigit(string(p.first.ID)))
	spaced := hasSpace(id) && p.isRare(p.spaced, hasSpace(string(p.first.ID)))
	s := p.signsOf(values, above)
	named, others := sumWordsIn(id)
	readsAsSentence := wordy || strings.Count(id, " ") > 2 || timeStamp.MatchString(id)
	switch {
	case named > 0 && (others == 0 || !hasDigit(id)):
		return sum
	case s.texts == 0 && s.adds && (s.misplaced || wordy || spaced):
		return sum
	case s.filled > 0 && s.keys == s.filled && !hasDigit(id):
		return "another header"
	case wordy && s.shifted:
		return "a row whose columns are in another order"
	case strings.Contains(id+" ", ": "), spaced && readsAsSentence:
		return note
	case s.texts == 0 && p.isAside(row, s, wordy, spaced, above):
		return note
	}
	return ""
}

// isCount reports whether an id is the result of a formula over the ids above it.
func (p profile) isCount(id string, values []string, above int) bool {
	if !isDigits(id) || above == 0 {
		return false
	}
	namesSum := func(value string) bool {
		named, others := sumWordsIn(value)
		return named > 0 && others == 0
	}
	return p.short == 1 && id == strconv.Itoa(above) || above == p.rows-1 && slices.ContainsFunc(values, namesSum)
}

// isAside judges a row whose other cells have no text.
func (p profile) isAside(row Row, s signs, wordy, spaced bool, above int) bool {
	if spaced {
		return s.lacking || s.filled == 0
	}
	isLastWord := above == p.rows-1 && p.wordy == 1 && !unicode.IsLower([]rune(row.ID)[0])
	return wordy && (s.lacking || row.setApart || isLastWord)
}

// numberIn is the number that a cell begins with, or 0.
func numberIn(value string) float64 {
	if !isFigure(value) {
		return 0
	}
	word, _, _ := strings.Cut(value, " ")
	number, _ := strconv.ParseFloat(strings.Replace(word, ",", ".", 1), 64) // A time is no part of a sum.
	return number
}

// isNumberedLike reports whether two ids have digits, and differ in nothing else.
func isNumberedLike(id, model string) bool {
	letters := func(text string) string { return strings.Join(strings.FieldsFunc(text, unicode.IsDigit), "0") }
	return hasDigit(id) && hasDigit(model) && letters(id) == letters(model) && (!isDigits(id) || len(id) == len(model))
}

// checkDigits refuses long numbers that all end in zeros where a spreadsheet's precision does.
func (l List) checkDigits(known Known) error {
	// Fewer zeros than these may be chance.
	const precision, leastZeros = 15, 3
	var (
		first Row
		zeros int
	)
	for _, row := range l.Rows {
		if id := string(row.ID); len(id) > precision && isDigits(id) && id[0] != '0' && !row.exact {
			if strings.Trim(id[precision:], "0") != "" {
				return nil
			}
			if zeros += len(id) - precision; first.Line == 0 && !known(row.ID) {
				first = row
			}
		}
	}
	if zeros < leastZeros || first.Line == 0 {
		return nil
	}
	return refuse("line %d has the id %q, with only zeros after %d digits: %s", first.Line, l.shown(string(first.ID)), precision, lostDigits.what).Then("%s", lostDigits.next+orExact)
}
