package visible

import (
	"regexp"
	"strings"
	"unicode"
)

// escapeCode matches the sequences that set colours, move the cursor or name a
// window. Taking them out whole keeps coloured output readable.
var escapeCode = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)`)

// Line makes outside text one line that cannot drive a terminal.
func Line(text string) string { return blankControls(text, "") }

// Lines is Line for a command's output, whose lines and tabs it keeps.
func Lines(text string) string { return blankControls(strings.ReplaceAll(text, "\r\n", "\n"), "\n\t") }

func blankControls(text, kept string) string {
	return strings.Map(func(r rune) rune {
		drives := unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)
		if drives && !strings.ContainsRune(kept, r) {
			return ' '
		}
		return r
	}, escapeCode.ReplaceAllString(text, ""))
}
