// Package tomlfile reads the TOML files that people write, and words every
// mistake in one as "file:line: field: message".
package tomlfile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"pawl/internal/wire/visible"
)

// File remembers where a decoded file's fields are.
type File struct {
	// Unknown names the first field that DecodeKnown skipped. It is nil if there was none.
	Unknown error

	name  string
	root  *node
	slips [slipKinds]error
}

// Decode fills into from content, and refuses fields that T does not have.
// Fields that the file leaves out keep their values. The caller judges File.Slip.
func Decode[T any](name string, content []byte, into *T) (*File, error) {
	return decode(name, content, into, false)
}

// DecodeKnown is Decode that skips the fields which T does not have.
func DecodeKnown[T any](name string, content []byte, into *T) (*File, error) {
	return decode(name, content, into, true)
}

func decode(name string, content []byte, into any, skipUnknown bool) (*File, error) {
	content = bytes.TrimPrefix(content, []byte("\uFEFF"))
	// A multi-line string must not depend on the editor that saved it.
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	file := &File{name: name}
	refusal := file.outline(content, reflect.TypeOf(into).Elem())
	switch {
	case file.Unknown != nil && !skipUnknown:
		return nil, file.Unknown
	case file.Unknown != nil && refusal != nil:
		return nil, fmt.Errorf("%w; %w", file.Unknown, refusal)
	case refusal != nil:
		return nil, refusal
	}
	err := toml.Unmarshal(content, into)
	if mistake, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, _ := mistake.Position()
		return nil, file.errorAt(line, strings.Join(mistake.Key(), "."), cmp.Or(describeCharacter(content, mistake), reword(mistake)))
	} else if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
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
	_, found := f.root.find(path)
	return found
}

// Line is the line of the field at path, or of the nearest table around it.
func (f *File) Line(path string) int {
	nearest, _ := f.root.find(path)
	return nearest.line
}

func (f *File) errorAt(line int, field, message string) error {
	if field == "" {
		return fmt.Errorf("%s:%d: %s", f.name, line, message)
	}
	return fmt.Errorf("%s:%d: %s: %s", f.name, line, field, message)
}

// describeCharacter names the character at a mistake, unless that is plain ASCII.
// The decoder would name only its first byte.
func describeCharacter(content []byte, mistake *toml.DecodeError) string {
	line, column := mistake.Position()
	rest := bytes.SplitN(content, []byte("\n"), line)[line-1][column-1:]
	switch r, size := utf8.DecodeRune(bytes.TrimPrefix(rest, []byte(`\`))); {
	case r == '\r':
		return "a line ends with a carriage return alone: save the file with LF or CRLF"
	case size == 0, r < utf8.RuneSelf && r != 0:
		return ""
	case size == 1:
		return "this is not text in UTF-8: save the file in that encoding"
	default:
		return fmt.Sprintf("column %d has %s, which TOML does not take there: type it again in plain ASCII", column, visible.Describe(r))
	}
}

var typeMismatch = regexp.MustCompile(`^cannot decode TOML (.+?) into (?:struct field .* of type )?\*?(.+)$`)

// reword takes Go's names out of the decoder's message.
func reword(mistake *toml.DecodeError) string {
	message := strings.TrimPrefix(mistake.Error(), "toml: ")
	if strings.HasPrefix(message, "cannot store an array table") {
		return fmt.Sprintf("there is only one such table: write [%s], with single brackets", strings.Join(mistake.Key(), "."))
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
