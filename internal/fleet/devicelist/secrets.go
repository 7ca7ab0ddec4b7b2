package devicelist

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"pawl/internal/wire/protocol"
)

// Ids and labels are shown to every reader of the fleet, so this file keeps tokens from becoming either.

// hawkbitToken has the form of those that hawkBit makes.
var hawkbitToken = regexp.MustCompile(`\b[0-9A-Za-z]{32}\b`)

func withoutTokens(text string) string { return hawkbitToken.ReplaceAllString(text, "…") }

var withoutMarks = strings.NewReplacer("-", "", "_", "")

func lettersOf(key string) string { return withoutMarks.Replace(key) }

// isTokenColumn knows the names in hawkBit's API, its database and its clients' configs.
func isTokenColumn(key string) bool {
	names := []string{"securitytoken", "sectoken", "targettoken", "targetsecuritytoken", "authtoken", "devicetoken"}
	return isVagueTokenColumn(key) || slices.Contains(names, lettersOf(key))
}

// isVagueTokenColumn reports whether the column could as well say which enrolment token a device has.
func isVagueTokenColumn(key string) bool { return key == tokenKey || key == "secret" }

func mayNameSecret(key string) bool {
	return strings.Contains(key, "token") || strings.Contains(key, "secret") || strings.Contains(key, "passw")
}

func errTokenColumn(line int, key string) error {
	return refuse("line %d: the column %s is for secrets, which would become labels that every reader sees", line, key).
		Then("for hawkBit's target tokens, use pawl-fleet device adopt --file; otherwise remove the column, or rename it")
}

// mayBeSecret is false of a name such as "factory", and of a short number.
func mayBeSecret(value string) bool {
	return !hasSpace(value) && (len(value) >= 16 || len(value) >= 8 && hasDigit(value))
}

func (r *reader) checkSecrets() error {
	switch l := &r.list; {
	case r.adopts:
		return cmp.Or(l.checkTokensStay(), l.checkAdoptions())
	case l.hasSecrets && !r.idsOnly:
		for _, row := range l.Rows {
			for i, value := range strings.Split(row.values, valueEnd)[:len(l.columns)] {
				if isTokenColumn(l.columns[i]) && mayBeSecret(value) {
					return errTokenColumn(row.Line, l.columns[i])
				}
			}
		}
	}
	return nil
}

// tokens are those of a list.
type tokens struct {
	// column is theirs among cellsOf, or -1.
	column int
	all    map[string]bool
	// length is the commonest.
	length int
}

// cellsOf are a row's values, and then its id.
func (l List) cellsOf(row Row) []string {
	return append(strings.Split(row.values, valueEnd)[:len(l.columns)], string(row.ID))
}

func (l List) tokens() tokens {
	t, lengths := tokens{column: slices.Index(l.columns, tokenKey), all: map[string]bool{}}, map[int]int{}
	for _, row := range l.Rows {
		if token := t.of(l.cellsOf(row)); token != "" {
			t.all[token] = true
			if lengths[len(token)]++; lengths[len(token)] > lengths[t.length] {
				t.length = len(token)
			}
		}
	}
	return t
}

func (t tokens) of(cells []string) string {
	if t.column < 0 {
		return ""
	}
	return cells[t.column]
}

// resemble reports whether a cell has something in the form of the tokens.
func (t tokens) resemble(cell string) bool {
	return len(cell) == t.length && mayBeSecret(cell) || len(cell) >= 32 && hawkbitToken.MatchString(cell)
}

// checkTokensStay refuses a token in another column: a copy, one that has slipped, or a whole column under another name.
func (l List) checkTokensStay() error {
	t, keys := l.tokens(), append(slices.Clone(l.columns), protocol.KeyID)
	alike := make([]int, len(keys))
	for _, row := range l.Rows {
		for i, cell := range l.cellsOf(row) {
			alike[i] += oneIf(t.resemble(cell))
		}
	}
	for _, row := range l.Rows {
		cells := l.cellsOf(row)
		token := t.of(cells)
		for i, cell := range cells {
			isID, isUsual := i == len(l.columns), 2*alike[i] > len(l.Rows)
			isMeant := isID && row.exact || strings.HasPrefix(keys[i], attributePrefix)
			switch {
			case i == t.column, isMeant && isUsual:
			case t.all[cell]:
				return refuse("line %d has a token in column %s, where every reader would see it", row.Line, keys[i]).Then("correct the row, or remove the column")
			case t.resemble(token), !t.resemble(cell):
			case !isUsual:
				return refuse("line %d has what looks like a token in column %s, and not in its own", row.Line, keys[i]).
					Then("correct the row; if it is right, adopt that device by itself")
			case isID, keys[i] == packedKey: // Machine ids have that form too.
			case t.column < 0 || alike[t.column] == 0:
				return refuse("line %d has what looks like a token in column %s, which would become a label", row.Line, keys[i]).Then(orAttribute)
			}
			isSwapped := isID && !row.exact && token != "" && hawkbitToken.MatchString(cell) && !hawkbitToken.MatchString(token) && len(token) < len(cell)
			if isSwapped {
				return refuse("line %d has an id that looks more like a token than its token does", row.Line).Then("check the order of the columns" + orExact)
			}
		}
	}
	return nil
}
