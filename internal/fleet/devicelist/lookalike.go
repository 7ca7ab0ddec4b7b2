package devicelist

import (
	"fmt"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"pawl/internal/wire/statement"
)

// CheckNew refuses a row that would add a device that only looks like another: one of the fleet's, or of these rows.
func CheckNew(added []Row, existing []statement.DeviceID) error {
	byShape := make(map[string]int32, len(added))
	for i, row := range added {
		shape := shapeOf(row.ID)
		// The first row stays, unless it is exact and this one is not.
		switch at, taken := byShape[shape]; {
		case taken && !row.exact && !added[at].exact:
			return errAlike(row, added[at].ID, fmt.Sprintf("on line %d", added[at].Line))
		case !taken, !row.exact:
			byShape[shape] = int32(i)
		}
	}
	for _, id := range existing {
		if at, taken := byShape[shapeOf(id)]; taken && !added[at].exact && added[at].ID != id {
			return errAlike(added[at], id, "in the fleet")
		}
	}
	return nil
}

func errAlike(row Row, other statement.DeviceID, where string) error {
	differs := "characters that look alike or do not show"
	switch one, other := string(row.ID), string(other); {
	case strings.EqualFold(one, other):
		differs = "letter case"
	case strings.TrimLeft(one, "0") == strings.TrimLeft(other, "0"):
		differs = "leading zeros, which spreadsheets drop"
	}
	return refuse("line %d has the id %+q, which differs from %+q %s only in %s", row.Line, row.ID, other, where, differs).Then("correct the id" + orExact)
}

// latinTwins maps the Cyrillic and Greek capitals that are drawn like Latin ones.
var latinTwins = func() map[rune]rune {
	twins, latin := map[rune]rune{}, "ABEKMHOPCTYXIJS"+"ABEZHIKMNOPTYX"
	for i, r := range []rune("АВЕКМНОРСТУХІЈЅ" + "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧ") {
		twins[r] = rune(latin[i])
	}
	return twins
}()

// shapeOf is the same for ids that a person or a spreadsheet would take for one.
func shapeOf(id statement.DeviceID) string {
	shape := string(id)
	if !isASCII(shape) {
		shape = strings.Map(func(r rune) rune {
			if twin, found := latinTwins[unicode.ToUpper(r)]; found {
				return twin
			}
			switch {
			case isInvisible(r):
				return -1
			case unicode.Is(unicode.Dash, r):
				return '-'
			}
			return r
		}, norm.NFKC.String(shape))
	}
	if hasSpace(shape) {
		shape = strings.Join(strings.Fields(shape), " ")
	}
	return strings.TrimLeft(strings.ToLower(shape), "0")
}
