// Package visible is about text that is not what it looks like. Keys are made of
// bytes and people compare shapes, so "6 " beside "6" runs an effect twice, and
// a variable that nothing expanded runs it once for all releases.
package visible

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"
)

// variable matches the placeholders of shells, BitBake, make, Jinja, CI systems,
// Autoconf, CMake, RPM and Windows.
var variable = regexp.MustCompile(`\$\{[^}]*\}?|\$\([^)]*\)?|\$[A-Za-z_]\w*|\{\{[^}]*\}*|%\{[^}]*\}?|@[A-Z_][A-Z0-9_]+@|%[A-Z_][A-Z0-9_]{2,}%`)

// Variable returns the first placeholder in the text, or "" if it has none.
func Variable(text string) string { return variable.FindString(text) }

// Check says why a name is not what it looks like, or is nil. Any script is
// welcome. The message begins with the name, and shows every byte of it.
func Check(name string) error {
	if err := findFault(name); err != nil {
		return fmt.Errorf("%+q %w", name, err)
	}
	return nil
}

func findFault(name string) error {
	if !utf8.ValidString(name) {
		return errors.New("is not UTF-8")
	}
	if found := Variable(name); found != "" {
		return fmt.Errorf("has the variable %s, which is not expanded here", found)
	}
	for _, r := range name {
		if shapeOf(r) != r || isLooseAccent(r) {
			return fmt.Errorf("has %s", Describe(r))
		}
	}
	switch {
	case strings.HasPrefix(name, " "):
		return errors.New("begins with a space")
	case strings.HasSuffix(name, " "):
		return errors.New("ends with a space")
	case strings.Contains(name, "  "):
		return errors.New("has two spaces in a row")
	}
	for word := range strings.FieldsFuncSeq(name, func(r rune) bool { return !unicode.IsLetter(r) }) {
		if at := strings.IndexFunc(word, isGreekOrCyrillic); at >= 0 && strings.ContainsFunc(word, isLatin) {
			r, _ := utf8.DecodeRuneInString(word[at:])
			return fmt.Errorf("has the Greek or Cyrillic letter %U in a Latin word", r)
		}
	}
	return nil
}

// Alike reports whether two names differ, but only in spacing, in characters that
// do not show, or in the form of a dash or an ASCII character.
func Alike(a, b string) bool { return a != b && shape(a) == shape(b) }

func shape(name string) string {
	if name = strings.Map(shapeOf, name); !strings.Contains(name, " ") {
		return name // A hook asks this for each record of its ledger.
	}
	return strings.Join(strings.Fields(name), " ")
}

// shapeOf is the character that a reader takes r for, or -1 if it does not show.
func shapeOf(r rune) rune {
	const firstFullWidth, lastFullWidth, brailleBlank = '\uFF01', '\uFF5E', '\u2800'
	switch {
	case ' ' <= r && r <= '~':
		return r
	case unicode.IsSpace(r), r == brailleBlank:
		return ' '
	case !unicode.IsGraphic(r), r == utf8.RuneError, unicode.In(r, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector):
		return -1
	case unicode.Is(unicode.Dash, r):
		return '-'
	case firstFullWidth <= r && r <= lastFullWidth:
		return r - firstFullWidth + '!'
	}
	return r
}

// isLooseAccent is true of the second half of a letter such as "é", as macOS spells it in file names.
func isLooseAccent(r rune) bool { return '\u0300' <= r && r <= '\u036F' }

func isLatin(r rune) bool           { return unicode.Is(unicode.Latin, r) }
func isGreekOrCyrillic(r rune) bool { return unicode.In(r, unicode.Greek, unicode.Cyrillic) }

// Describe names a character for someone who cannot see it in their editor.
func Describe(r rune) string { return fmt.Sprintf("%s (%U)", kindOf(r), r) }

func kindOf(r rune) string {
	switch shape := shapeOf(r); {
	case r == '\t':
		return "a tab"
	case r == '\n', r == '\r':
		return "a line break"
	case r == '\u00A0', r == '\u2007', r == '\u202F':
		return "a no-break space"
	case r == '\u200B':
		return "a zero-width space"
	case r == '\uFEFF':
		return "a byte order mark"
	case unicode.IsControl(r):
		return "a control character"
	case isLooseAccent(r):
		return "an accent that is apart from its letter"
	case shape < 0:
		return "an invisible character"
	case shape == ' ' && r != ' ':
		return "an unusual space"
	case shape != r:
		return fmt.Sprintf("a look-alike of %q", shape)
	case r > unicode.MaxASCII && unicode.Is(unicode.Quotation_Mark, r):
		return "a typographic quotation mark"
	}
	return fmt.Sprintf("the character %q", r)
}
