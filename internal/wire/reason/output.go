package reason

import (
	"errors"
	"strings"
	"unicode"
	"unicode/utf8"

	"pawl/internal/wire/visible"
)

const (
	// MaxOutputBytes bounds the output in one entry of the log.
	MaxOutputBytes = 4 << 10
	// OutputWindowBytes is how much of the end of an output is searched for secrets. It is
	// more than is kept, so that a secret which the limit cuts through is still seen whole.
	OutputWindowBytes = 4 * MaxOutputBytes

	// maxQuotedBytes bounds the line that a reason quotes.
	maxQuotedBytes = 300
)

// Output makes the end of what a program printed fit to store and to show: plain text of at most
// MaxOutputBytes, in which the known secrets, and whatever looks like one, are blanked.
// A caller that cannot keep it all gives more than its last OutputWindowBytes.
func Output(printed string, known ...string) string {
	if over := len(printed) - OutputWindowBytes; over > 0 {
		printed = blank + withoutFirstLine(printed[over:])
	}
	plain := visible.Lines(printed)
	return Tail(strings.TrimSpace(Redact(blankSecrets(plain, 0, known))), MaxOutputBytes)
}

// BlankSecrets blanks whatever looks like a secret in another program's message.
func BlankSecrets(message string) string { return blankSecrets(message, 0, nil) }

// withoutFirstLine drops what may be the rest of a secret whose name is gone. Of a long line, that is a word.
func withoutFirstLine(text string) string {
	if end := strings.IndexByte(text, '\n'); end >= 0 && end < len(text)-MaxOutputBytes {
		return text[end:]
	}
	return strings.TrimLeftFunc(text, func(r rune) bool { return !unicode.IsSpace(r) && r != ',' })
}

// Tail is Clip that keeps the end of a text, which must be valid UTF-8.
func Tail(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	start := len(text) - limit + len(blank)
	for start < len(text) && !utf8.RuneStart(text[start]) {
		start++
	}
	return blank + text[start:]
}

// LastLine is what a reason quotes of an Output.
func LastLine(output string) string {
	return Clip(visible.Line(output[strings.LastIndexByte(output, '\n')+1:]), maxQuotedBytes)
}

// outputError is a command's failure with its Output.
type outputError struct {
	error
	output string
}

func (e outputError) Unwrap() error { return e.error }

// WithOutput attaches a command's Output to its failure.
func WithOutput(failure error, output string) error { return outputError{failure, output} }

// OutputOf returns what WithOutput has attached to err, if anything.
func OutputOf(err error) string {
	found, _ := errors.AsType[outputError](err)
	return found.output
}
