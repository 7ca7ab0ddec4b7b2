// Package logline words the agent's messages as key=value lines, for package log to print.
// It stands where log/slog would, which links a second JSON encoder into every program.
package logline

import (
	"fmt"
	"log"
	"strconv"
	"strings"
	"unicode"
)

// Info prints a message, followed by pairs of a key and its value.
func Info(message string, pairs ...any) { write("INFO", message, pairs) }

// Warn is Info for a fault that the program works around.
func Warn(message string, pairs ...any) { write("WARN", message, pairs) }

// Error is Info for a fault that stops some work.
func Error(message string, pairs ...any) { write("ERROR", message, pairs) }

func write(level, message string, pairs []any) {
	line := []string{"level=" + level, "msg=" + quote(message)}
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		line = append(line, fmt.Sprintf("%v=%s", pairs[0], quote(fmt.Sprint(pairs[1]))))
	}
	log.Print(strings.Join(line, " "))
}

func quote(text string) string {
	if quoted := strconv.Quote(text); text == "" || quoted != `"`+text+`"` || strings.ContainsFunc(text, endsValue) {
		return quoted
	}
	return text
}

func endsValue(r rune) bool { return r == '=' || unicode.IsSpace(r) }
