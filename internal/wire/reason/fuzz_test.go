package reason_test

import (
	"net/url"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"pawl/internal/wire/reason"
	"pawl/internal/wire/visible"
)

// Outside text stays text: in a reason it is short and has no secret of a URL or a header, and on a terminal it drives nothing.
func FuzzOutsideText(f *testing.F) {
	f.Add(`Get "`, "p@ss/word", `": EOF`)
	f.Add("\x1b[31mred\x1b]0;title\a\r\n", "${PASSWORD}", " Authorization: Bearer x \u202egw\u20131")
	f.Add(strings.Repeat("é", reason.MaxTextBytes/2), "\xff", "see https://a.test/?x=1.")
	f.Add("", "AUTHORIZATION", "")
	f.Fuzz(func(t *testing.T, before, password, after string) {
		const secret = "S3CRET"
		if strings.Contains(before+after, secret) {
			return
		}
		address := url.URL{
			Scheme: "https", User: url.UserPassword("user", password+secret), Host: "cdn.test", Path: "/a.raucb",
			RawQuery: url.Values{"sig": {password + secret}}.Encode(),
		}
		worded := reason.Failure.Because("%s%s%s", before, &address, after).Text
		if strings.Contains(worded, secret) || len(worded) > reason.MaxTextBytes || !utf8.ValidString(worded) {
			t.Fatalf("the reason is %q", worded)
		}
		if strings.EqualFold(password, "Authorization") {
			if worded := reason.Redact(password + ": Bearer " + secret + after); strings.Contains(worded, secret) {
				t.Fatalf("the header is left as %q", worded)
			}
		}
		text := before + password + after
		line := visible.Line(text)
		if strings.ContainsFunc(line, unicode.IsControl) || !utf8.ValidString(line) || visible.Line(line) != line {
			t.Fatalf("a terminal gets %q", line)
		}
		if err := visible.Check(text); err == nil && (line != text || !visible.Alike(text, text+"\u200B")) {
			t.Fatalf("%+q passes as a name that is what it looks like", text)
		}
	})
}
