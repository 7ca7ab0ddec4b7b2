package tomlfile

import (
	"fmt"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// SlipKind is a way in which valid TOML may not say what its writer meant.
type SlipKind int

const (
	// Overridden is a value or a list that a key in another case replaces.
	Overridden SlipKind = iota
	// Respelled is a table that goes on under a name in another case.
	Respelled
	// Stray is a key below the header of a free-form table, with the name of a setting.
	Stray
	// Shadow is a Stray whose setting is also given, earlier and in its proper place.
	Shadow
	slipKinds
)

// Slip returns the file's first slip of the first of these kinds that it has, or nil.
func (f *File) Slip(kinds ...SlipKind) error {
	for _, kind := range kinds {
		if f.slips[kind] != nil {
			return f.slips[kind]
		}
	}
	return nil
}

func (o *outliner) noteRespelled(first *node, name string, line int, overrides bool) {
	kind := Respelled
	if overrides {
		kind = Overridden
	}
	if o.slips[kind] == nil {
		o.slips[kind] = o.errorAt(line, first.field(),
			fmt.Sprintf("%q and %q in line %d differ only in case, and one may replace the other: spell it one way", name, first.name, first.line))
	}
}

// noteStray looks at a key below a table's header. A line that is added to the
// end of a file lands there, whatever it was meant for. Quotes say that it is meant.
func (o *outliner) noteStray(table *node, expression *unstable.Node) {
	if !isFreeForm(table.goType) || o.slips[Stray] != nil {
		return
	}
	parts := expression.Key()
	parts.Next()
	key := parts.Node()
	if quoted := len(key.Data) != int(key.Raw.Length); quoted {
		return
	}
	name := string(key.Data)
	place, given := findSetting(table, name)
	kind := Stray
	if given {
		kind = Shadow
	}
	if place != "" && o.slips[kind] == nil {
		o.slips[kind] = o.errorAt(o.lineOf(key), table.field()+"."+name, fmt.Sprintf(
			"is the name of a setting, but below [%s] it sets nothing: move it %s, or write %q in quotes if it belongs here", table.field(), place, name))
	}
}

// findSetting says where a setting of this name belongs, and whether the file has
// given it there. It looks at the tables around a node, and then at those of the file's top.
func findSetting(from *node, name string) (place string, given bool) {
	root := from
	for table := from; table != nil; root, table = table, table.parent {
		if !isTable(table.goType) || keyType(table.goType, name) == nil {
			continue
		}
		_, given = table.keys[strings.ToLower(name)]
		switch {
		case table.parent == nil:
			return "above the first table", given
		case table.name == "":
			return "directly below [[" + table.field() + "]]", given
		}
		return "directly below [" + table.field() + "]", given
	}
	for field := range root.goType.Fields() {
		if header := field.Tag.Get("toml"); isTable(field.Type) && keyType(field.Type, name) != nil {
			return "directly below [" + header + "]", false
		}
	}
	return "", false
}

func describeUnknown(key *node, kind unstable.Kind) string {
	if kind != unstable.KeyValue {
		return "unknown table"
	}
	if place, _ := findSetting(key.parent, key.name); place != "" {
		return "unknown field here: move it " + place
	}
	if strings.ContainsFunc(key.name, func(r rune) bool { return r <= ' ' || r > '~' }) {
		return fmt.Sprintf("unknown field %+q", key.name)
	}
	return "unknown field"
}
