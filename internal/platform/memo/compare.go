package memo

import (
	"reflect"
	"time"
	"unicode/utf8"
)

// Equal is reflect.DeepEqual for pointers to two trees, and several times as fast.
// It takes a nil slice for an empty one, and compares times as instants.
func Equal[Value any](a, b *Value) bool { return equal(reflect.ValueOf(a), reflect.ValueOf(b)) }

func equal(a, b reflect.Value) bool {
	switch kind := a.Kind(); {
	case kind == reflect.String:
		return a.String() == b.String()
	case kind == reflect.Bool:
		return a.Bool() == b.Bool()
	case kind == reflect.Struct && a.Type() == reflect.TypeFor[time.Time]():
		return timeOf(a).Equal(timeOf(b))
	case kind == reflect.Struct:
		for i := range a.NumField() {
			if !equal(a.Field(i), b.Field(i)) {
				return false
			}
		}
		return true
	case kind == reflect.Slice:
		same := a.Len() == b.Len()
		for i := 0; same && i < a.Len(); i++ {
			same = equal(a.Index(i), b.Index(i))
		}
		return same
	case kind == reflect.Pointer && !a.IsNil() && !b.IsNil():
		return equal(a.Elem(), b.Elem())
	case kind == reflect.Pointer:
		return a.IsNil() == b.IsNil()
	case kind == reflect.Map && a.IsNil() && b.IsNil():
		return true
	case a.CanInt():
		return a.Int() == b.Int()
	case a.CanUint():
		return a.Uint() == b.Uint()
	}
	return reflect.DeepEqual(a.Interface(), b.Interface())
}

// RoundTrips reports whether a value is sure to come back exactly as it is, once it is encoded
// as JSON and decoded. In doubt it says no. Its types must have no marshalers of their own.
func RoundTrips(pointer any) bool {
	value := reflect.ValueOf(pointer).Elem()
	return field{shape: shapeOf(value.Type())}.roundTrips(value)
}

func (f field) roundTrips(value reflect.Value) bool {
	switch kind, element := value.Kind(), (field{shape: f.element}); {
	case f.opaque:
		return value.IsZero()
	case kind == reflect.String:
		return utf8.ValidString(value.String())
	case kind == reflect.Bool || value.CanInt() || value.CanUint():
		return true
	case f.isTime:
		instant := timeOf(value)
		return instant == instant.UTC() //nolint:staticcheck // The zone and the monotonic reading are the point.
	case f.omitZero && value.IsZero():
		return true
	case kind == reflect.Struct:
		for i, inner := range f.fields {
			if !inner.roundTrips(value.Field(i)) {
				return false
			}
		}
		return !f.omitEmpty
	case kind == reflect.Pointer:
		return value.IsNil() || (!f.omitEmpty && element.roundTrips(value.Elem()))
	case (kind == reflect.Slice || kind == reflect.Map) && value.Len() == 0:
		return value.IsNil() == f.omitEmpty // What was left out comes back nil, and [] comes back empty.
	case kind == reflect.Slice:
		for i := range value.Len() {
			if !element.roundTrips(value.Index(i)) {
				return false
			}
		}
		return true
	}
	return false
}

func timeOf(value reflect.Value) time.Time {
	instant, _ := reflect.TypeAssert[time.Time](value)
	return instant
}
