package config

import (
	"cmp"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"pawl/internal/platform/tomlfile"
)

// Each statement costs a decoding of all before it, so a file beyond these is given up whole.
const (
	maxSalvagedLines  = 2000
	maxSalvagedBytes  = 128 << 10
	maxStatementLines = 100
	maxMistakes       = 32
)

// decode reads a file that says exactly what was meant.
func decode(path, text string) (Config, *tomlfile.File, error) {
	config := Default()
	file, err := tomlfile.DecodeKnown(path, []byte(text), &config)
	if err != nil {
		return Config{}, nil, err
	}
	return config, file, cmp.Or(file.Unknown, file.Slip(tomlfile.Overridden, tomlfile.Respelled, tomlfile.Stray, tomlfile.Shadow))
}

// dropped is a statement that was left out of a file.
type dropped struct {
	// table is the header that the statement stands below, without its brackets.
	table, text string
	// why is nil if an earlier statement's mistake explains it.
	why error
}

// salvage blanks the statements that keep a file from being decoded, so that
// the others keep their line numbers. It reports false if there are too many.
func salvage(path, text string) (kept string, left []dropped, ok bool) {
	lines := strings.SplitAfter(strings.TrimPrefix(text, "\uFEFF"), "\n")
	if len(lines) > maxSalvagedLines || len(text) > maxSalvagedBytes {
		return "", nil, false
	}
	var table string
	var tableLost, afterBadSyntax bool
	for len(lines) > 0 && len(left) < maxMistakes {
		count, wellFormed := statementLength(lines)
		statement := strings.Join(lines[:count], "")
		lines = lines[count:]
		content := strings.TrimSpace(statement)
		if isComment := content == "" || content[0] == '#'; isComment && wellFormed {
			kept += "\n"
			continue
		}
		_, _, err := decode(path, kept+statement)
		isHeader := strings.HasPrefix(content, "[")
		if isHeader {
			table, _, _ = strings.Cut(strings.TrimLeft(content, "[ \t"), "]")
			tableLost = err != nil
		}
		switch explained := (tableLost && !isHeader) || (afterBadSyntax && !wellFormed); {
		case explained:
			left = append(left, dropped{table, content, nil})
		case err != nil:
			left = append(left, dropped{table, content, err})
		}
		if err != nil || tableLost {
			statement = strings.Repeat("\n", count)
		}
		kept, afterBadSyntax = kept+statement, !wellFormed && err != nil
	}
	return kept, left, len(lines) == 0
}

// statementLength counts the fewest lines that are TOML by themselves, or else the first.
func statementLength(lines []string) (count int, wellFormed bool) {
	for count := 1; count <= min(len(lines), maxStatementLines); count++ {
		if toml.Unmarshal([]byte(strings.Join(lines[:count], "")), new(map[string]any)) == nil {
			return count, true
		}
	}
	return 1, false
}
