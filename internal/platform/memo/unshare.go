package memo

import "reflect"

// Unshare turns a shallow copy into a deep one, which can be changed without changing the
// original. It takes a pointer to a tree of structs, pointers, slices and maps, such as JSON
// decodes to. What lies behind an interface, such as an error, stays shared.
func Unshare(pointer any) {
	value := reflect.ValueOf(pointer).Elem()
	shapeOf(value.Type()).unshare(value)
}

func (s *shape) unshare(value reflect.Value) {
	for _, path := range s.references {
		reference := value
		for _, i := range path {
			reference = reference.Field(i)
		}
		if !reference.IsNil() {
			reference.Set(clone(reference))
		}
	}
}

// clone copies what a pointer, a slice or a map refers to.
func clone(reference reflect.Value) reflect.Value {
	element := shapeOf(reference.Type().Elem())
	switch reference.Kind() {
	case reflect.Slice:
		copied := reflect.MakeSlice(reference.Type(), reference.Len(), reference.Len())
		for i := range reflect.Copy(copied, reference) {
			element.unshare(copied.Index(i))
		}
		return copied
	case reflect.Map:
		copied := reflect.MakeMapWithSize(reference.Type(), reference.Len())
		for each := reference.MapRange(); each.Next(); {
			copied.SetMapIndex(each.Key(), element.copyOf(each.Value()))
		}
		return copied
	default:
		return element.copyOf(reference.Elem()).Addr()
	}
}

func (s *shape) copyOf(value reflect.Value) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	s.unshare(copied)
	return copied
}
