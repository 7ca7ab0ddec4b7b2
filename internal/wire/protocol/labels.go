package protocol

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"pawl/internal/wire/reason"
)

// The limits on a device's labels, from each source.
const (
	MaxLabels          = 32
	MaxLabelKeyBytes   = 63
	MaxLabelValueBytes = 255
)

// The keys that a selector reads from the device itself. No label takes them.
const (
	KeyID         = "id"
	KeyVersion    = "version"
	KeyCompatible = "compatible"
)

// CheckLabel says what is wrong with a label, if anything. Keys have one case,
// so that "Site" and "site" cannot be two labels.
func CheckLabel(key, value string) error {
	outsideKey := func(r rune) bool {
		allowed := unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("-_./", r)
		return unicode.IsUpper(r) || !allowed
	}
	switch {
	case key == "" || len(key) > MaxLabelKeyBytes || strings.ContainsFunc(key, outsideKey):
		return reason.BadRequest.Because("label key %q must be 1 to %d bytes of lower-case letters, digits and - _ . /", reason.Clip(key, 2*MaxLabelKeyBytes), MaxLabelKeyBytes)
	case key == KeyID || key == KeyVersion || key == KeyCompatible:
		return reason.BadRequest.Because("label key %q is reserved for what the device reports", key)
	case value == "" || len(value) > MaxLabelValueBytes:
		return reason.BadRequest.Because("label %s must have a value of 1 to %d bytes", key, MaxLabelValueBytes)
	case !utf8.ValidString(value) || strings.ContainsFunc(value, unicode.IsControl) || value != strings.TrimSpace(value):
		return reason.BadRequest.Because("label %s has a control character, invalid UTF-8 or a space at either end", key)
	}
	return nil
}
