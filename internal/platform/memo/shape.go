package memo

import (
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"
)

// shape is what reflect can tell of a type, which is too slow to ask for every value.
type shape struct {
	isTime bool
	// fields are those of a struct.
	fields []field
	// element is what a pointer, a slice or a map holds.
	element *shape
	// refers is whether it is, or contains, one of those three.
	refers bool
}

type field struct {
	*shape
	// opaque is whether JSON leaves it out, or merges it into its struct as raw text.
	opaque              bool
	omitEmpty, omitZero bool
}

// shapes holds the results of shapeOf.
var shapes sync.Map

// shapeOf takes no type that contains itself.
func shapeOf(t reflect.Type) *shape {
	if known, found := shapes.Load(t); found {
		return known.(*shape) //nolint:forcetypeassert // Nothing else is stored.
	}
	s := &shape{isTime: t == reflect.TypeFor[time.Time]()}
	switch kind := t.Kind(); {
	case kind == reflect.Pointer || kind == reflect.Slice || kind == reflect.Map:
		s.element, s.refers = shapeOf(t.Elem()), true
	case kind == reflect.Struct && !s.isTime:
		for i := range t.NumField() {
			f := fieldOf(t.Field(i))
			s.fields, s.refers = append(s.fields, f), s.refers || f.refers
		}
	}
	shapes.Store(t, s)
	return s
}

func fieldOf(f reflect.StructField) field {
	tag := strings.Split(f.Tag.Get("json"), ",")
	has := func(option string) bool { return slices.Contains(tag[1:], option) }
	hidden := !f.IsExported() && !f.Anonymous
	return field{shapeOf(f.Type), hidden || tag[0] == "-" || has("embed"), has("omitempty"), has("omitzero")}
}
