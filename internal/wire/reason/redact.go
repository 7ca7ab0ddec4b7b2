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
	return Reason{Code: r.Code, Text: safeText(r.Text), Next: safeText(r.Next)}
}

// safeText redacts first, since a URL that is cut off may no longer show its password as one.
func safeText(text string) string { return Clip(Redact(text), MaxTextBytes) }
