package rollout

import (
	"regexp"
	"strings"
)

var shellSafe = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// Quote keeps a name or an id one word in a command that an operator may paste. A device chooses its own id.
func Quote[Text ~string](text Text) string {
	if shellSafe.MatchString(string(text)) {
		return string(text)
	}
	return "'" + strings.ReplaceAll(string(text), "'", `'\''`) + "'"
}

// Operand is Quote for a command's last argument, which must not pass for a flag.
func Operand[Text ~string](text Text) string {
	if strings.HasPrefix(string(text), "-") {
		return "-- " + Quote(text)
	}
	return Quote(text)
}
