// Package tomlfile reads the TOML files that people write, and words every
// mistake in one as "file:line: field: message".
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2"
)

// File remembers where a decoded file's fields are.
type File struct {
	// Unknown names the first field that DecodeKnown skipped. It is nil if there was none.
	Unknown error

	name  string
	lines map[string]int
}

// Decode fills into from content, and refuses fields that T does not have.
// Fields that the file leaves out keep their values.
func Decode[T any](name string, content []byte, into *T) (*File, error) {
	file, err := DecodeKnown(name, content, into)
	if err != nil {
		return nil, err
	}
	return file, file.Unknown
}

// DecodeKnown is Decode that skips the fields which T does not have.
func DecodeKnown[T any](name string, content []byte, into *T) (*File, error) {
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	// A multi-line string must not depend on the editor that saved it.
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	file := &File{name: name}
	err := toml.NewDecoder(bytes.NewReader(content)).DisallowUnknownFields().Decode(into)
	if mistake, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := mistake.Position()
		worded := file.errorAt(line, strings.Join(mistake.Key(), "."), reword(mistake))
		if !errors.As(err, new(*toml.StrictMissingError)) {
			return nil, worded
		}
		file.Unknown = worded
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	file.lines = indexLines(content)
	return file, nil
}

// Errorf reports a mistake in the field at path, such as "health_deadline" or
// "effect.2.once_per", where 2 counts from zero. For a field that the file
// leaves out, it names the line of the nearest table around it.
func (f *File) Errorf(path string, format string, args ...any) error {
	field := slices.DeleteFunc(strings.Split(path, "."), func(part string) bool {
		_, err := strconv.Atoi(part)
		return err == nil
	})
	return f.errorAt(f.Line(path), strings.Join(field, "."), fmt.Sprintf(format, args...))
}

// Has reports whether the file spells out the field at path.
func (f *File) Has(path string) bool {
	return f.lines[strings.ToLower(path)] > 0
}

// Line is the line of the field at path, or of the nearest table around it.
func (f *File) Line(path string) int {
	path = strings.ToLower(path)
	for f.lines[path] == 0 {
		cut := strings.LastIndexByte(path, '.')
		if cut < 0 {
			return 1
		}
		path = path[:cut]
	}
	return f.lines[path]
}

func (f *File) errorAt(line int, field, message string) error {
	if field == "" {
		return fmt.Errorf("%s:%d: %s", f.name, line, message)
	}
	return fmt.Errorf("%s:%d: %s: %s", f.name, line, field, message)
}

var typeMismatch = regexp.MustCompile(`^cannot decode TOML (.+?) into (?:struct field .* of type )?\*?(.+)$`)

// reword takes Go's names out of the decoder's message.
func reword(mistake *toml.DecodeError) string {
	message := strings.TrimPrefix(mistake.Error(), "toml: ")
	if message == "missing table" {
		return "unknown table"
	}
	match := typeMismatch.FindStringSubmatch(message)
	if match == nil {
		return message
	}
	found, goType := match[1], match[2]
	for _, kind := range [][2]string{
		{"[]", "a list in [brackets]"},
		{"map[", "a table"},
		{"string", "a string in quotes"},
		{"bool", "true or false"},
		{"int", "a whole number"},
		{"uint", "a whole number"},
	} {
		if strings.HasPrefix(goType, kind[0]) {
			return fmt.Sprintf("expected %s, found a TOML %s", kind[1], found)
		}
	}
	return fmt.Sprintf("a TOML %s is the wrong type here", found)
}
