package rollout

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
)

// The limits of a selector.
const (
	maxTerms  = 16
	maxValues = 1000
)

// Selector picks the devices that meet all of its terms.
type Selector []Term

// Term asks that a label, or the id, version or compatible, have one of some values.
type Term struct {
	Key    string   `json:"key"`
	Values []string `json:"values"`
	// Not turns the term round. A device without the label then meets it.
	Not bool `json:"not,omitzero"`
}

// valuePattern is a value in quotes, or bare up to the next separator.
const valuePattern = `"(?:[^"\\]|\\.)*"|[^",|=\s](?:[^",|=]*[^",|=\s])?`

var (
	selectorValue = regexp.MustCompile(valuePattern)
	bareValue     = regexp.MustCompile(`^[^",|=\s]+$`)
	selectorTerm  = regexp.MustCompile(`^\s*([^\s!=,]+)\s*(!=|==?)\s*((?:` + valuePattern + `)(?:\s*\|\s*(?:` + valuePattern + `))*)\s*(?:,\s*|$)`)
)

// ParseSelector reads terms such as `site=berlin|paris, ring!=canary`. A value
// with a separator in it goes in double quotes. "all" has no terms.
func ParseSelector(text string) (Selector, error) {
	var selector Selector
	if text = strings.TrimSpace(text); strings.EqualFold(text, "all") {
		return nil, nil
	}
	for text != "" {
		match := selectorTerm.FindStringSubmatch(text)
		if match == nil {
			return nil, reason.BadRequest.Because(`the selector cannot be read at %q: write key=value or key!=value, with "," between terms and "|" between values`, reason.Clip(text, 60))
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
				return term, reason.BadRequest.Because("the selector's value %s has a bad escape", value)
			}
			value = unquoted
		}
		term.Values = append(term.Values, value)
	}
	return term, nil
}

// Reported tells a term about the device itself from one about a label.
func (t Term) Reported() bool {
	return t.Key == protocol.KeyID || t.Key == protocol.KeyVersion || t.Key == protocol.KeyCompatible
}

// Matches reports whether the device meets every term. The store asks the same of many devices at once.
func (s Selector) Matches(d *Device) bool {
	observed, facts := d.Status().Observed, d.Labels()
	facts[protocol.KeyID], facts[protocol.KeyVersion], facts[protocol.KeyCompatible] = string(d.ID), observed.Version, observed.Compatible
	for _, term := range s {
		value, has := facts[term.Key]
		if (has && slices.Contains(term.Values, value)) == term.Not {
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
		operator := "="
		if term.Not {
			operator = "!="
		}
		terms[i] = term.Key + operator + strings.Join(values, "|")
	}
	return strings.Join(terms, ", ")
}

// Audience is the selector of a campaign, narrowed to the devices that may be
// able to take its bundle. A device that has not reported yet may.
func (f *FleetState) Audience(spec Spec) (Selector, error) {
	selector, err := ParseSelector(spec.Selector)
	if compatible := f.Bundles[spec.Bundle].Compatible; compatible != "" {
		selector = append(selector, Term{Key: protocol.KeyCompatible, Values: []string{compatible, ""}})
	}
	return selector, err
}
