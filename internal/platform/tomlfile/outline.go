package tomlfile

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// MaxKeys bounds the keys of one [[entry]], and those of the rest of a file. The
// decoder's time grows with the square of their number.
const MaxKeys = 4096

// node is a key of the file, or an element of a list.
type node struct {
	parent *node
	// name is as the file first spells it. It is empty for an element.
	name string
	line int
	// goType is what the node is decoded into. It is nil if that is nothing.
	goType   reflect.Type
	keys     map[string]*node
	elements []*node
	// count is the keys so far of the entry, or the file, that the node is in.
	count *int
}

// field names the node for a message, as in "effect.http.url".
func (n *node) field() string {
	var names []string
	for ; n != nil; n = n.parent {
		if n.name != "" {
			names = append(names, n.name)
		}
	}
	slices.Reverse(names)
	return strings.Join(names, ".")
}

// lookupName is in lower case unless the table is free-form, since the decoder matches fields in any case.
func (n *node) lookupName(key string) string {
	if isFreeForm(n.goType) {
		return key
	}
	return strings.ToLower(key)
}

// find follows a path such as "effect.2.run" as far as the file has it.
func (n *node) find(path string) (nearest *node, found bool) {
	for part := range strings.SplitSeq(path, ".") {
		next := n.keys[n.lookupName(part)]
		if i, err := strconv.Atoi(part); err == nil && 0 <= i && i < len(n.elements) {
			next = n.elements[i]
		}
		if next == nil {
			return n, false
		}
		n = next
	}
	return n, true
}

func (n *node) addElement(line int) *node {
	element := &node{parent: n, line: line, goType: elementType(n.goType), count: n.count}
	if isTable(element.goType) {
		element.count = new(int)
	}
	n.elements = append(n.elements, element)
	return element
}

// outliner reads a file's keys in one pass, and notes what the decoder would let through.
type outliner struct {
	*File
	content  []byte
	newlines []int
	// refusal ends the pass.
	refusal error
}

// outline stops at a mistake in the syntax, which the decoder then words.
func (f *File) outline(content []byte, into reflect.Type) error {
	f.root = &node{line: 1, goType: into, count: new(int)}
	o := outliner{File: f, content: content}
	for offset, b := range content {
		if b == '\n' {
			o.newlines = append(o.newlines, offset)
		}
	}
	var parser unstable.Parser
	parser.Reset(content)
	for table := f.root; o.refusal == nil && parser.NextExpression(); {
		switch expression := parser.Expression(); expression.Kind {
		case unstable.Table:
			var line int
			if table, line = o.key(f.root, expression); isList(table.goType) && isTable(table.goType.Elem()) {
				return o.errorAt(line, table.field(), "is a list: write [["+table.field()+"]], with double brackets")
			}
		case unstable.ArrayTable:
			list, line := o.key(f.root, expression)
			table = list.addElement(line)
		default:
			o.noteStray(table, expression)
			o.keyValue(table, expression)
		}
	}
	return o.refusal
}

func (o *outliner) lineOf(part *unstable.Node) int {
	before, _ := slices.BinarySearch(o.newlines, int(part.Raw.Offset))
	return before + 1
}

// key notes each part of a dotted key, and returns the last.
func (o *outliner) key(at *node, expression *unstable.Node) (_ *node, line int) {
	for parts := expression.Key(); o.refusal == nil && parts.Next(); {
		if len(at.elements) > 0 {
			at = at.elements[len(at.elements)-1]
		}
		name := string(parts.Node().Data)
		line = o.lineOf(parts.Node())
		known := at.keys[at.lookupName(name)]
		if known == nil {
			known = o.addKey(at, name, line, expression.Kind)
		} else if known.name != name && known.goType != nil {
			o.noteRespelled(known, name, line, parts.IsLast() && expression.Kind != unstable.Table)
		}
		at = known
	}
	return at, line
}

func (o *outliner) addKey(table *node, name string, line int, kind unstable.Kind) *node {
	added := &node{parent: table, name: name, line: line, goType: keyType(table.goType, name), count: table.count}
	if table.keys == nil {
		table.keys = map[string]*node{}
	}
	table.keys[table.lookupName(name)] = added
	if added.goType == nil && o.Unknown == nil {
		o.Unknown = o.errorAt(line, added.field(), describeUnknown(added, kind))
	}
	if *added.count++; *added.count > MaxKeys {
		o.refusal = o.errorAt(line, "", "there are more keys than the limit of "+strconv.Itoa(MaxKeys))
	}
	return added
}

func (o *outliner) keyValue(table *node, expression *unstable.Node) {
	at, line := o.key(table, expression)
	o.value(at, line, expression.Value())
}

func (o *outliner) value(at *node, line int, value *unstable.Node) {
	for children := value.Children(); o.refusal == nil && children.Next(); {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			o.keyValue(at, child)
		} else if child.Kind == unstable.InlineTable || child.Kind == unstable.Array {
			o.value(at.addElement(line), line, child)
		}
	}
}
