// Package keyfile reads GLib's key files, the format of RAUC's manifest and
// system.conf. It looks like INI, but an INI parser reads other values from it:
// here a trailing space, a quote and a ";" are all part of a value.
package keyfile

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"pawl/internal/wire/visible"
)

// space is what GLib skips at the start of a line and around "=".
const space = " \t\n\f\r"

// File is a key file.
type File struct {
	// Groups are in the order of their first headers. A repeated header goes on with its group.
	Groups []Group
	byName map[string]Group
}

// Group is the keys under one header. Of a repeated key, the last counts.
type Group struct {
	Name   string
	values map[string]string
}

// Parse reads a key file. The name is for messages.
func Parse(name string, content []byte) (File, error) {
	file := File{byName: map[string]Group{}}
	var current Group
	for i, line := range strings.Split(strings.ReplaceAll(string(content), "\r\n", "\n"), "\n") {
		line = strings.TrimLeft(line, space)
		header, isHeader := cutHeader(line)
		key, value, isPair := strings.Cut(line, "=")
		switch first, _ := utf8.DecodeRuneInString(line); {
		case line == "" || first == '#':
		case isHeader:
			current = file.open(header)
		case isPair && key != "" && current.values != nil:
			current.values[strings.TrimRight(key, space)] = strings.TrimLeft(value, space)
		case first >= utf8.RuneSelf:
			return File{}, fmt.Errorf("%s:%d: the line begins with %s, which RAUC does not take", name, i+1, visible.Describe(first))
		default:
			return File{}, fmt.Errorf("%s:%d: the line is not a [group], a key=value inside one, or a comment that begins with #", name, i+1)
		}
	}
	return file, nil
}

func cutHeader(line string) (name string, found bool) {
	name, opened := strings.CutPrefix(strings.TrimRight(line, " \t"), "[")
	name, closed := strings.CutSuffix(name, "]")
	return name, opened && closed && name != "" && !strings.ContainsAny(name, "[]")
}

func (f *File) open(name string) Group {
	group, known := f.byName[name]
	if !known {
		group = Group{Name: name, values: map[string]string{}}
		f.byName[name], f.Groups = group, append(f.Groups, group)
	}
	return group
}

// Group returns the group of this name, which has no keys if the file lacks it.
func (f File) Group(name string) Group { return f.byName[name] }

// Has reports whether the group has the key.
func (g Group) Has(key string) bool {
	_, has := g.values[key]
	return has
}

// String returns a value, which is empty if it is missing or not UTF-8.
func (g Group) String(key string) string { return strings.Join(g.unescape(key, false), "") }

// List returns a value's items, each of which ends at a ";" or with the value.
func (g Group) List(key string) []string { return g.unescape(key, true) }

// Bool returns a boolean, or the default if the key is missing.
func (g Group) Bool(key string, byDefault bool) (bool, error) {
	if !g.Has(key) {
		return byDefault, nil
	}
	switch strings.TrimRight(g.values[key], space) {
	case "true", "1":
		return true, nil
	case "false", "0":
		return false, nil
	}
	return false, fmt.Errorf("[%s] %s is %+q, and RAUC takes only true or false", g.Name, key, g.values[key])
}

var escapes = map[rune]rune{'s': ' ', 'n': '\n', 't': '\t', 'r': '\r', '\\': '\\'}

// unescape keeps an unknown escape as it is written, as GLib 2.74 does. Versions
// differ in that, but "rauc bundle" writes a manifest that has none.
func (g Group) unescape(key string, isList bool) (items []string) {
	if !utf8.ValidString(g.values[key]) {
		return nil
	}
	var item []rune
	escaped := false
	for _, r := range g.values[key] {
		separator := isList && r == ';'
		switch {
		case escaped && escapes[r] != 0:
			item = append(item, escapes[r])
		case escaped && !separator:
			item = append(item, '\\', r)
		case !escaped && separator:
			items, item = append(items, string(item)), nil
		case r != '\\':
			item = append(item, r)
		}
		escaped = !escaped && r == '\\'
	}
	if len(item) > 0 {
		items = append(items, string(item))
	}
	return items
}
