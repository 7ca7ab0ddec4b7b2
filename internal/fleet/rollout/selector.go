package rollout

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/slot"
)

// The limits of a selector.
const (
	MaxSelectorBytes = 128 << 10
	// MaxValueBytes is the most that a device can have under any key.
	MaxValueBytes = MaxReportedNameBytes
	maxTerms      = 16
	maxValues     = 1000
	// manyValues are worth a map.
	manyValues = 8
)

// Selector picks the devices that meet all of its terms.
type Selector []Term

// Term asks that a label, or the id, version or compatible, have one of some values.
type Term struct {
	Key    string   `json:"key"`
	Values []string `json:"values"`
	// Not turns the term round. A device without the label then meets it.
	Not bool `json:"not,omitzero"`
	// Order is one of < <= > >=, to compare the version with the only value.
	Order string `json:"order,omitempty"`

	// set has Values, if they are many.
	set map[string]bool
}

const quotedPattern = `"(?:[^"\\]|\\.)*"`

// valuePattern is a value in quotes, or bare up to the next separator.
const valuePattern = quotedPattern + `|[^",|=\s](?:[^",|=]*[^",|=\s])?`

var (
	selectorValue = regexp.MustCompile(valuePattern)
	quotedValue   = regexp.MustCompile(quotedPattern)
	bareValue     = regexp.MustCompile(`^[^",|=<>\s]+$`)
	reversedRange = regexp.MustCompile(`(?i)(^|,)\s*version\s*=\s*[<>]`)
	selectorTerm  = regexp.MustCompile(`^\s*([^\s!=,<>]+)\s*(!=|==?|[<>]=?)\s*((?:` + valuePattern + `)(?:\s*\|\s*(?:` + valuePattern + `))*)\s*(?:,\s*|$)`)
)

// ParseSelector reads terms such as `site=berlin|paris, ring!=canary, version<2.1`. A value
// with a separator in it goes in double quotes. "all" has no terms.
func ParseSelector(text string) (Selector, error) {
	if len(text) > MaxSelectorBytes {
		return nil, reason.TooLarge.Because("the selector has %d bytes, and the limit is %d KiB", len(text), MaxSelectorBytes>>10).Then("give the devices a label, and select that")
	}
	if slip := reversedRange.FindString(quotedValue.ReplaceAllString(text, `""`)); slip != "" {
		return nil, reason.BadRequest.Because("the selector has %q, which is no comparison", slip).Then("write >= or <=, or put the value in double quotes")
	}
	selector, err := parseSelector(text)
	for _, term := range selector {
		if i := slices.IndexFunc(term.Values, func(value string) bool { return len(value) > MaxValueBytes }); i >= 0 {
			return nil, reason.BadRequest.Because("the selector's value %q for %s is over the limit of %d bytes, so no device can have it",
				reason.Clip(term.Values[i], 40), term.Key, MaxValueBytes).Then(`put "|" between values`)
		}
	}
	return selector, err
}

// ShownSelector is a stored selector, or the start of one that is over the limit. That does not parse, since it would pick other devices.
func ShownSelector(text string) string {
	if len(text) <= MaxSelectorBytes {
		return text
	}
	return reason.Clip(text, MaxValueBytes) + ", (" + strconv.Itoa(len(text)) + " bytes in all)"
}

// BriefSelector is as much of the campaign's selector as a sentence can take. It may list a thousand ids.
func (c *Campaign) BriefSelector() string { return reason.Clip(c.Spec.Selector, 200) }

// parseSelector also reads what an earlier release has stored.
func parseSelector(text string) (Selector, error) {
	var selector Selector
	if text = strings.TrimSpace(text); strings.EqualFold(text, "all") {
		return nil, nil
	}
	for text != "" {
		match := selectorTerm.FindStringSubmatch(text)
		if match == nil {
			return nil, reason.BadRequest.Because(`the selector cannot be read at %q: write key=value, key!=value or version>=value, with "," between terms and "|" between values`, reason.Clip(text, 60))
		}
		term, err := parseTerm(match[1], match[2], match[3])
		if err != nil {
			return nil, err
		}
		if selector, text = append(selector, term), text[len(match[0]):]; len(selector) > maxTerms || len(term.Values) > maxValues {
			return nil, reason.BadRequest.Because("the selector has more than %d terms, or more than %d values in one", maxTerms, maxValues)
		}
	}
	return selector, nil
}

func parseTerm(key, operator, values string) (Term, error) {
	term := Term{Key: strings.ToLower(key), Not: operator == "!="}
	if !term.Reported() {
		if err := protocol.CheckLabel(term.Key, "any"); err != nil {
			return term, err
		}
	}
	for _, value := range selectorValue.FindAllString(values, -1) {
		if strings.HasPrefix(value, `"`) {
			unquoted, err := strconv.Unquote(value)
			if err != nil {
				return term, reason.BadRequest.Because("the selector's value %s has a bad escape", reason.Clip(value, 60))
			}
			value = unquoted
		}
		term.Values = append(term.Values, value)
	}
	if strings.ContainsAny(operator, "<>") {
		term.Order = operator
		return term, term.checkRange()
	}
	if len(term.Values) > manyValues {
		term.set = map[string]bool{}
		for _, value := range term.Values {
			term.set[value] = true
		}
	}
	return term, nil
}

func (t Term) checkRange() error {
	if t.Key != protocol.KeyVersion || len(t.Values) != 1 || !slot.Ordered(t.Values[0]) {
		return reason.BadRequest.Because("the selector has %s%s%s, and %s compares only version, with one value of dotted numbers",
			t.Key, t.Order, reason.Clip(strings.Join(t.Values, "|"), 60), t.Order).Then("write it like version%s2.1", t.Order)
	}
	return nil
}

// Admits reports whether a value is among the term's, or in its range. A version with no order is in none.
func (t Term) Admits(value string) bool {
	if t.Order == "" {
		return t.set[value] || t.set == nil && slices.Contains(t.Values, value)
	}
	switch order, ordered := compareVersions(value, t.Values[0]); {
	case !ordered:
		return false
	case order == 0:
		return strings.HasSuffix(t.Order, "=")
	default:
		return (order < 0) == strings.HasPrefix(t.Order, "<")
	}
}

// Reported tells a term about the device itself from one about a label.
func (t Term) Reported() bool {
	return t.Key == protocol.KeyID || t.Key == protocol.KeyVersion || t.Key == protocol.KeyCompatible
}

// Matches reports whether the device meets every term. The store asks the same of many devices at once.
func (s Selector) Matches(d *Device) bool { return s.matchesAs(d, d.version()) }

// matchesAs is Matches for the device if it ran this version.
func (s Selector) matchesAs(d *Device, version string) bool {
	for _, term := range s {
		value, has := version, true
		switch term.Key {
		case protocol.KeyVersion:
		case protocol.KeyID:
			value = string(d.ID)
		case protocol.KeyCompatible:
			value = d.Compatible()
		default:
			if value, has = d.AssignedLabels[term.Key]; !has && d.Report != nil {
				value, has = d.Report.Labels[term.Key]
			}
			if !has {
				value, has = d.Hawkbit.label(term.Key)
			}
		}
		if (has && term.Admits(value)) == term.Not {
			return false
		}
	}
	return true
}

func (s Selector) String() string {
	if len(s) == 0 {
		return "all"
	}
	terms := make([]string, len(s))
	for i, term := range s {
		values := make([]string, len(term.Values))
		for j, value := range term.Values {
			if values[j] = value; !bareValue.MatchString(value) || strconv.Quote(value) != `"`+value+`"` {
				values[j] = strconv.Quote(value)
			}
		}
		operator := cmp.Or(term.Order, "=")
		if term.Not {
			operator = "!="
		}
		terms[i] = term.Key + operator + strings.Join(values, "|")
	}
	return strings.Join(terms, ", ")
}
