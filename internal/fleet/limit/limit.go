// Package limit holds the outer bounds of a request, which apply before anything is decoded: the
// length of its texts, the shape of its JSON, and the memory that all bodies have between them.
// A field needs no line here to be bounded. Where a rule allows it less, the rule says so itself.
package limit

import (
	"net/url"

	"github.com/dustin/go-humanize"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/reason"
)

// The limits of a text that an operator sends, in JSON, a query or a form.
const (
	TextBytes     = 8 << 10
	LongTextBytes = rollout.MaxSelectorBytes
)

// TextBytesOf is the limit of the field with this name, and of each text in it.
func TextBytesOf(field string) int {
	switch field {
	case "selector", "among", "labels", "statements", "root_keys_from", "signer":
		return LongTextBytes
	}
	return TextBytes
}

// CheckValues refuses a query or a form with a text that is too long.
func CheckValues(values url.Values) error {
	for field, texts := range values {
		for _, text := range texts {
			if err := checkText(field, len(text), TextBytesOf(field)); err != nil {
				return err
			}
		}
	}
	return nil
}

func checkText(where string, length, most int) error {
	if length > most {
		return reason.TooLarge.Because("%s has %d bytes, and the limit is %s", reason.Clip(where, 80), length, Spell(int64(most))).Then("shorten it")
	}
	return nil
}

// Spell words a limit, which is a whole number of KiB or MiB.
func Spell(bytes int64) string {
	if bytes%humanize.MiByte == 0 {
		return humanize.Comma(bytes/humanize.MiByte) + " MiB"
	}
	return humanize.Comma(bytes/humanize.KiByte) + " KiB"
}
