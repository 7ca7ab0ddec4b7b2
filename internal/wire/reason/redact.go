package reason

import (
	"regexp"
	"strings"
)

var (
	// urlUser also matches a password with a character in it that should have been escaped.
	urlUser       = regexp.MustCompile(`://(?:[^/?#\s]*|[^/?#\s:\[]*:\d*[^\d/?#\s]\S*)@`)
	urlQuery      = regexp.MustCompile(`(://[^?#\s]*[?#])\S+?([:,;.)"']*(?:\s|$))`)
	authorization = regexp.MustCompile(`(?i)(authorization: *(?:bearer|basic) )[^\s"']+`)
)

// Redact takes out of a text what would let its reader fetch a URL: the user and password,
// the query and fragment, and an Authorization header. Every reason is worded through it,
// since reasons quote other programs and are shown to anyone who may read.
func Redact(text string) string {
	if strings.Contains(text, "://") {
		text = urlQuery.ReplaceAllString(urlUser.ReplaceAllString(text, "://"), "$1…$2")
	}
	// This spares most texts the slow pattern.
	if strings.Contains(strings.ToLower(text), "authorization:") {
		text = authorization.ReplaceAllString(text, "$1…")
	}
	return text
}

// Redacted is for a reason that was worded elsewhere: by a device, or by an older Pawl.
func (r *Reason) Redacted() Reason {
	return Reason{Code: r.Code, Text: RedactQuotes(r.Text), Next: safeText(r.Next)}
}

// RedactQuotes is Redact for a reason's text that may quote a command's output with its secrets.
func RedactQuotes(text string) string {
	text = Clip(text, OutputWindowBytes)
	quoteAt := len(text)
	// This spares most texts the slow pattern.
	if strings.Contains(text, ": ") {
		if found := quotation.FindStringIndex(text); found != nil {
			quoteAt = found[1]
		}
	}
	return safeText(blankSecrets(text, quoteAt, nil))
}

// Bounded returns an entry that a device has sent, within the limits and with its secrets blanked.
func (e Entry) Bounded() Entry {
	const maxNameBytes = 256
	e.Reason, e.Name = e.Redacted(), Clip(e.Name, maxNameBytes)
	for _, name := range []*string{(*string)(&e.Decision), (*string)(&e.Code), &e.Epoch, &e.Attempt, &e.Effect, (*string)(&e.During)} {
		*name = Clip(*name, maxNameBytes)
	}
	if e.Output != "" {
		e.Output = Output(e.Output)
	}
	return e
}

// safeText redacts first, since a URL that is cut off may no longer show its password as one.
func safeText(text string) string { return Clip(Redact(text), MaxTextBytes) }
