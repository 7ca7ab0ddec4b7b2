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
	// element is what a pointer or a slice holds.
	element *shape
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
	case kind == reflect.Pointer || kind == reflect.Slice:
		s.element = shapeOf(t.Elem())
	case kind == reflect.Struct && !s.isTime:
		for each := range t.Fields() {
			s.fields = append(s.fields, fieldOf(each))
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
