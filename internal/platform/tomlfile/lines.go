package tomlfile

import (
	"slices"
	"strconv"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"
)

// lineIndex finds the line of every path in a valid document. Paths are in
// lower case, since the decoder matches fields in any case.
type lineIndex struct {
	lines    map[string]int
	newlines []int
	// elements counts the tables so far in each array of tables.
	elements map[string]int
}

func indexLines(content []byte) map[string]int {
	index := lineIndex{lines: map[string]int{}, elements: map[string]int{}}
	for offset, b := range content {
		if b == '\n' {
			index.newlines = append(index.newlines, offset)
		}
	}
	var parser unstable.Parser
	parser.Reset(content)
	table := ""
	for parser.NextExpression() {
		switch expression := parser.Expression(); expression.Kind {
		case unstable.Table:
			table, _ = index.key("", expression)
		case unstable.ArrayTable:
			array, line := index.key("", expression)
			table = join(array, strconv.Itoa(index.elements[array]))
			index.elements[array]++
			index.lines[table] = line
		default:
			index.keyValue(table, expression, 0)
		}
	}
	return index.lines
}

// key notes each part of a dotted key, and returns the whole path.
func (x *lineIndex) key(table string, node *unstable.Node) (path string, line int) {
	path = table
	parts := node.Key()
	for depth := 0; depth < maxDepth && parts.Next(); depth++ {
		if count := x.elements[path]; count > 0 {
			path = join(path, strconv.Itoa(count-1))
		}
		path = join(path, strings.ToLower(string(parts.Node().Data)))
		before, _ := slices.BinarySearch(x.newlines, int(parts.Node().Raw.Offset))
		if line = before + 1; x.lines[path] == 0 {
			x.lines[path] = line
		}
	}
	return path, line
}

// maxDepth is deeper than any field of Pawl's. It keeps a file of nothing but
// nesting from costing memory by the square of its size.
const maxDepth = 4

func (x *lineIndex) keyValue(table string, node *unstable.Node, depth int) {
	path, _ := x.key(table, node)
	x.value(path, node.Value(), depth)
}

func (x *lineIndex) value(path string, node *unstable.Node, depth int) {
	children := node.Children()
	for i := 0; depth < maxDepth && children.Next(); i++ {
		if child := children.Node(); child.Kind == unstable.KeyValue {
			x.keyValue(path, child, depth+1)
		} else if child.Kind == unstable.InlineTable {
			x.value(join(path, strconv.Itoa(i)), child, depth+1)
		}
	}
}

func join(path, part string) string {
	if path == "" {
		return part
	}
	return path + "." + part
}
