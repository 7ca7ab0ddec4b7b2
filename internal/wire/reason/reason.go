// Package reason is the vocabulary of Pawl's decisions. Whatever Pawl refuses,
// defers or concludes is a Reason: a stable code for programs, a sentence for
// people, and the next step. The package does no I/O.
package reason

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxTextBytes bounds a reason's sentence, which may quote outside input.
const MaxTextBytes = 1024

// Reason says why something happened or did not. It is also an error.
type Reason struct {
	Code Code   `json:"code"`
	Text string `json:"reason"`
	// Next is the command or act that moves things on, if anyone must act.
	Next string `json:"next,omitempty"`
}

// Because words a reason. It carries the code's usual remedy until Then
// replaces it with a more exact one.
func (c Code) Because(format string, args ...any) *Reason {
	return &Reason{Code: c, Text: safeText(fmt.Sprintf(format, args...)), Next: catalog[c].Remedy}
}

// Then returns the reason with another next step.
func (r *Reason) Then(format string, args ...any) *Reason {
	return &Reason{Code: r.Code, Text: r.Text, Next: safeText(fmt.Sprintf(format, args...))}
}

func (r *Reason) Error() string { return r.Text }

// Of finds the reason in err, keeping the context that wraps it. Any other
// error becomes a Failure.
func Of(err error) *Reason {
	if found, ok := errors.AsType[*Reason](err); ok {
		return &Reason{Code: found.Code, Text: safeText(err.Error()), Next: found.Next}
	}
	return Failure.Because("%v", err)
}

// Is reports whether err carries a reason with this code.
func Is(err error, code Code) bool {
	found, ok := errors.AsType[*Reason](err)
	return ok && found.Code == code
}

// Equal reports whether two reasons say the same. Nil equals only nil.
func Equal(a, b *Reason) bool {
	if a == nil || b == nil {
		return a == b
	}
	return *a == *b
}

// Alike is Equal but for the details in parentheses, where a time or a port number
// can differ each time that the same thing fails.
func Alike(a, b *Reason) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Code == b.Code && withoutDetails(a.Text) == withoutDetails(b.Text)
}

func withoutDetails(text string) string {
	depth := 0
	return strings.Map(func(r rune) rune {
		switch {
		case r == '(':
			depth++
		case r == ')':
			depth = max(depth-1, 0)
		case depth == 0:
			return r
		}
		return -1
	}, text)
}

// Clip makes outside text fit to store: valid UTF-8 of at most limit bytes.
func Clip(text string, limit int) string {
	text = strings.ToValidUTF8(text, "\uFFFD")
	if len(text) <= limit {
		return text
	}
	const ellipsis = "…"
	end := limit - len(ellipsis)
	for !utf8.RuneStart(text[end]) {
		end--
	}
	return text[:end] + ellipsis
}
