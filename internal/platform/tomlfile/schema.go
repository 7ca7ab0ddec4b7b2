package tomlfile

import (
	"encoding"
	"reflect"
	"strings"
)

// isTable reports whether the type is a table with fixed fields.
func isTable(t reflect.Type) bool {
	return t != nil && t.Kind() == reflect.Struct && !reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]())
}

// isFreeForm reports whether the type takes any key.
func isFreeForm(t reflect.Type) bool {
	return t != nil && (t.Kind() == reflect.Map || t.Kind() == reflect.Interface)
}

func isList(t reflect.Type) bool { return t != nil && t.Kind() == reflect.Slice }

// keyType is the type of a table's key, or nil if it has no such key.
func keyType(table reflect.Type, key string) reflect.Type {
	if isFreeForm(table) {
		return reflect.TypeFor[any]()
	}
	if !isTable(table) || key == "-" || key == "" {
		return nil
	}
	key = strings.ToLower(key)
	for field := range table.Fields() {
		if field.Tag.Get("toml") != key {
			continue
		}
		if field.Type.Kind() == reflect.Pointer {
			return field.Type.Elem()
		}
		return field.Type
	}
	return nil
}

// elementType leaves a list that should be none for the decoder to refuse.
func elementType(list reflect.Type) reflect.Type {
	if isList(list) {
		return list.Elem()
	}
	return list
}
