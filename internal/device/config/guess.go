package config

import (
	"reflect"
	"slices"
	"strings"
	"unicode"
)

// settingNames lists every setting, as in "reboot" and "fleet.url".
func settingNames() (names []string) {
	for field := range reflect.TypeFor[Config]().Fields() {
		name := field.Tag.Get("toml")
		switch {
		case name == "-" || name == "":
		case field.Type.Kind() == reflect.Struct && field.Type.PkgPath() == reflect.TypeFor[Config]().PkgPath():
			for inner := range field.Type.Fields() {
				names = append(names, name+"."+inner.Tag.Get("toml"))
			}
		default:
			names = append(names, name)
		}
	}
	return names
}

// mayMean lists the settings that a dropped statement may have been meant for, and says whether it
// spells one out. Too many only make the device careful. isSet tells what the rest of the file gives.
func (d dropped) mayMean(isSet func(setting string) bool) (settings []string, exact bool) {
	if d.text == "" || d.text[0] == '#' || d.text[0] == '[' {
		return nil, true // The statements below a header are dropped too, and tell more.
	}
	key, _, _ := strings.Cut(strings.ToLower(d.text), "=")
	key = strings.Trim(key, "\"' \t")
	full := strings.TrimPrefix(strings.ToLower(d.table)+"."+key, ".")
	key = key[strings.LastIndex(key, ".")+1:]

	matching := func(matches func(name, leaf string) bool) []string {
		return slices.DeleteFunc(settingNames(), func(name string) bool { return !matches(name, name[strings.Index(name, ".")+1:]) })
	}
	if settings = matching(func(name, _ string) bool { return name == full || strings.HasPrefix(name, full+".") }); len(settings) > 0 {
		return settings, true
	}
	if settings = matching(func(_, leaf string) bool { return leaf == key }); len(settings) > 0 || strings.HasPrefix(full, "fleet.labels.") {
		return settings, true
	}
	if settings = matching(func(_, leaf string) bool { return resembles(key, leaf) }); len(settings) == 0 {
		settings = matching(func(_, leaf string) bool { return sharesTopic(key, leaf) })
	}
	if strings.Contains(strings.ToLower(d.text), string(Manual)) {
		settings = append(settings, "reboot")
	}
	return slices.DeleteFunc(settings, isSet), false
}

// value is the text that the statement seems to assign.
func (d dropped) value() string {
	_, value, _ := strings.Cut(d.text, "=")
	value, _, _ = strings.Cut(value, "#")
	return strings.Trim(value, "\"' \t")
}

// commonWords are in the names of settings that have nothing to do with each other.
var commonWords = []string{"after", "allow", "command", "deadline", "dir", "dirs", "file", "id", "interval", "timeout"}

// sharesTopic reports whether a key has one of the telling words of a setting's name.
func sharesTopic(key, name string) bool {
	keyWords := strings.FieldsFunc(key, func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(strings.Split(name, "_"), func(word string) bool {
		inKey := slices.ContainsFunc(keyWords, func(keyWord string) bool { return strings.HasPrefix(keyWord, word) || resembles(keyWord, word) })
		return inKey && !slices.Contains(commonWords, word)
	})
}

// resembles reports whether a few slips of the finger make typed of name.
func resembles(typed, name string) bool {
	return withinEdits(typed, name, min(1+len(name)/6, 2))
}

// withinEdits counts a letter that is added, lost, changed or swapped with the next as one edit.
func withinEdits(a, b string, edits int) bool {
	for a != "" && b != "" && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	if a == "" || b == "" || edits == 0 {
		return len(a)+len(b) <= edits
	}
	swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
	if swapped && withinEdits(a[2:], b[2:], edits-1) {
		return true
	}
	return withinEdits(a[1:], b, edits-1) || withinEdits(a, b[1:], edits-1) || withinEdits(a[1:], b[1:], edits-1)
}
