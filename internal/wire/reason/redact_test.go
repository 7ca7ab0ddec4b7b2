package reason_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"pawl/internal/wire/reason"
)

func TestRedact(t *testing.T) {
	for text, want := range map[string]string{
		"Failed to stream bundle https://u:secret@cdn.test/a.raucb?sig=secret: not found": "Failed to stream bundle https://cdn.test/a.raucb?…: not found",
		`Get "http://secret@[::1]:80/a#secret": EOF`:                                      `Get "http://[::1]:80/a#…": EOF`,
		"https://u:se@cret@cdn.test":                                                      "https://cdn.test",
		"https://u:se/cr?et@cdn.test/a":                                                   "https://cdn.test/a",
		"https://cdn.test:8443?mail=a@secret":                                             "https://cdn.test:8443?…",
		"http://a.test/x,ftp://u:secret@b.test/y?secret\nnext line":                       "http://a.test/x,ftp://b.test/y?…\nnext line",
		"{'headers': <['Authorization: Bearer Z3c.secret']>}":                             "{'headers': <['Authorization: Bearer …']>}",
		"is it https://cdn.test:8443/@scope/a.raucb or me@example.com?":                   "is it https://cdn.test:8443/@scope/a.raucb or me@example.com?",
	} {
		if got := reason.Redact(text); got != want || reason.Redact(got) != got {
			t.Errorf("%q became %q and then %q, want %q", text, got, reason.Redact(got), want)
		}
	}
}

func TestNoReasonHoldsTheSecretOfAURL(t *testing.T) {
	const address = "https://user:secret@cdn.test/a?sig=secret"
	// The limit falls between the password and the sign that marks it as one.
	long := strings.Repeat("x", reason.MaxTextBytes-len(" https://user:secret…")) + " " + address
	for _, text := range []string{address, long} {
		foreign := reason.Reason{Text: text, Next: text}
		for _, worded := range []reason.Reason{
			*reason.Failure.Because("%s", text).Then("%s", text),
			*reason.Of(errors.New(text)),
			*reason.Of(fmt.Errorf("%s: %w", text, reason.Failure.Because("cause"))),
			foreign.Redacted(),
		} {
			if strings.Contains(worded.Text+worded.Next, "secret") {
				t.Errorf("the reason is %+v", worded)
			}
		}
	}
}
