package memo

import (
	"reflect"
	"sync"
	"time"
)

// Clone returns a copy that can be changed without changing the original. It is for
// trees of structs, pointers, slices and maps, such as JSON decodes to. What lies behind
// an interface, such as an error, is shared. It panics at a type that it cannot copy.
func Clone[Value any](value Value) Value {
	unshare(reflect.ValueOf(&value).Elem())
	return value
}

// unshare replaces all that a value refers to with copies.
func unshare(value reflect.Value) {
	switch kind := value.Kind(); {
	case kind == reflect.Struct:
		for _, path := range referencesOf(value.Type()) {
			unshare(value.FieldByIndex(path))
		}
	case !isReference(kind) || value.IsNil():
	case kind == reflect.Pointer:
		value.Set(copyOf(value.Elem()).Addr())
	case kind == reflect.Slice:
		clone := reflect.MakeSlice(value.Type(), value.Len(), value.Len())
		reflect.Copy(clone, value)
		for i := range clone.Len() {
			unshare(clone.Index(i))
		}
		value.Set(clone)
	case kind == reflect.Map:
		clone := reflect.MakeMapWithSize(value.Type(), value.Len())
		for each := value.MapRange(); each.Next(); {
			clone.SetMapIndex(each.Key(), copyOf(each.Value()))
		}
		value.Set(clone)
	}
}

func copyOf(value reflect.Value) reflect.Value {
	clone := reflect.New(value.Type()).Elem()
	clone.Set(value)
	unshare(clone)
	return clone
}

func isReference(kind reflect.Kind) bool {
	return kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map
}

// references holds the results of referencesOf, by type.
var references sync.Map

// referencesOf lists the paths to the pointers, slices and maps in a struct and in the structs within it.
func referencesOf(structure reflect.Type) (paths [][]int) {
	if known, found := references.Load(structure); found {
		return known.([][]int)
	}
	for i := range structure.NumField() {
		switch field := structure.Field(i); {
		case field.Type == reflect.TypeFor[time.Time](): // Its location never changes.
		case field.Type.Kind() == reflect.Struct:
			for _, path := range referencesOf(field.Type) {
				paths = append(paths, append([]int{i}, path...))
			}
		case isReference(field.Type.Kind()):
			paths = append(paths, []int{i})
		}
	}
	references.Store(structure, paths)
	return paths
}
