package devicelist

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"

	"pawl/internal/wire/visible"
)

// tidy leaves what a reader sees of a cell.
func tidy(cell string) string {
	if isASCII(cell) {
		return strings.TrimSpace(cell)
	}
	var last rune
	return strings.TrimSpace(norm.NFC.String(strings.Map(func(r rune) rune {
		// Persian and emoji are spelled with these.
		shapesScript := last > unicode.MaxLatin1 && unicode.In(r, unicode.Join_Control, unicode.Variation_Selector)
		switch {
		case isInvisible(r) && !shapesScript:
			return -1
		case unicode.Is(unicode.Zs, r), r == '\u2800':
			r = ' '
		}
		last = r
		return r
	}, cell)))
}

func isInvisible(r rune) bool {
	return unicode.In(r, unicode.Cf, unicode.Other_Default_Ignorable_Code_Point, unicode.Variation_Selector)
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

func hasDigit(text string) bool { return strings.ContainsFunc(text, unicode.IsDigit) }

func isDigits(text string) bool { return text != "" && strings.Trim(text, "0123456789") == "" }

// valueOf is a cell's text, without the guard that kept a spreadsheet from taking it for a formula or a number.
func valueOf(cell string) (value string, guarded bool) {
	cell = tidy(cell)
	if inner, found := strings.CutPrefix(cell, `="`); found && strings.HasSuffix(inner, `"`) {
		inner = strings.TrimSuffix(inner, `"`)
		if isOneText := !strings.Contains(strings.ReplaceAll(inner, `""`, ""), `"`); isOneText {
			return tidy(strings.ReplaceAll(inner, `""`, `"`)), true
		}
	}
	// Any other apostrophe is part of the text, as in 's-Hertogenbosch.
	if rest, found := strings.CutPrefix(cell, "'"); found && needsGuard(rest) {
		return tidy(rest), true
	}
	return cell, false
}

func needsGuard(text string) bool {
	const mostDigitsShown = 11
	if isDigits(text) {
		return text[0] == '0' || len(text) > mostDigitsShown
	}
	// The fleet's exports guard these. By now a carriage return is a line feed.
	return strings.IndexAny(text, "=+-@\t\n") == 0
}

// idOf is valueOf for an id, where an apostrophe before any digit is a guard.
func idOf(cell string) string {
	id, guarded := valueOf(cell)
	if len(id) > 1 && id[0] == '\'' && isDigits(id[1:2]) && !guarded && !strings.HasSuffix(id, "'") {
		return id[1:]
	}
	return id
}

var (
	// errorValue has the form of a formula's error in any language, and of a column that is too narrow.
	errorValue = regexp.MustCompile(`^(#[¡¿]?\p{Lu}[\p{Lu}/_.0 ]*[!?]|#(N/A|N/D|N/B|NV|Н/Д|I/T|SAKNAS|HIÁNYZIK|YOK|NENÍ_K_DISPOZICI|GETTING_DATA)|#{3,}|(Err|Fehler):\d{3})$`)
	rounded    = regexp.MustCompile(`^-?\d+([.,]\d+[eE][+-]?|[eE]\+)\d+$`)
	// formatted leaves out four groups with dots, which is an IP address.
	formatted = regexp.MustCompile(`^(\d+[.,]0+|\d{1,3}([,'’ ]\d{3})+([.,]0+)?|\d{1,3}(\.\d{3}){2}((\.\d{3}){2,})?(,0+)?)$`)
	date      = regexp.MustCompile(`^((19|20)\d\d[-/][01]\d[-/][0-3]\d|[0-3]?\d/[0-3]?\d/(19|20)?\d\d|[0-3]\d\.[01]\d\.(19|20)\d\d|` +
		`[0-3]?\d(-|\. )(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(-\d\d)?)([ T]\d\d?:\d\d.*)?$`)
)

// placeholders stand where an id is missing.
var placeholders = []string{"-", "--", "?", "??", "???", "...", "…", "n/a", "n.a.", "null", `\n`, "nan", "none", "undefined", "tbd", "(blank)", "(empty)"}

// fault is what is wrong with a cell, and what to do about it.
type fault struct{ what, next string }

// valueFault finds what a spreadsheet has put in place of a value.
func valueFault(value string) *fault {
	switch {
	case strings.ContainsAny(value, "#:") && errorValue.MatchString(value):
		return &fault{"that is a spreadsheet's error", "correct the formula, or what it looks up"}
	case strings.Contains(value, "+") && rounded.MatchString(value) && !showsEveryDigit(value):
		return lostDigits
	}
	return nil
}

// showsEveryDigit is true of 1.2345E+03, and not of 1.23E+11.
func showsEveryDigit(number string) bool {
	mantissa, power, _ := strings.Cut(number, "+")
	places, err := strconv.Atoi(power)
	return err == nil && places <= len(mantissa)-len("1.E")
}

var lostDigits = &fault{"the spreadsheet took it for a number, and has lost digits", "format the column as text, and enter its values again"}

// idFault finds an id that is unlikely to be the one that was meant. With isSecret, it quotes nothing.
func idFault(id string, isSecret bool) *fault {
	if found := valueFault(id); found != nil {
		return found
	}
	mayBeConverted := isDigits(id[:1]) && !isDigits(id)
	switch {
	case mayBeConverted && rounded.MatchString(id):
		return lostDigits
	case mayBeConverted && formatted.MatchString(id):
		return &fault{"the spreadsheet has formatted it as a number", lostDigits.next}
	case mayBeConverted && date.MatchString(id):
		return &fault{"that is a date", "remove the row, or format the column as text and enter the ids again"}
	case !hasDigit(id) && slices.Contains(placeholders, strings.ToLower(id)):
		return &fault{"that stands for a missing id", "enter the id, or remove the row"}
	case strings.HasPrefix(id, "#") && !isDigits(id[1:]), strings.HasPrefix(id, "//"):
		return &fault{"that looks like a comment or a spreadsheet's error", "correct or remove the row"}
	case strings.IndexAny(id, "'\"`‘’“”„«") == 0:
		return &fault{"it begins with a quotation mark", "remove the mark"}
	case isASCII(id):
		return nil
	}
	if err := visible.Check(id); err != nil && isSecret {
		return &fault{"it has a character that does not show, or looks like another", "type the id again"}
	} else if err != nil {
		return &fault{err.Error(), "type the id again"}
	}
	return nil
}
