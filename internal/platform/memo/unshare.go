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
	switch kind := value.Kind(); {
	case !s.refers:
	case kind == reflect.Struct:
		for i, f := range s.fields {
			if f.refers {
				f.unshare(value.Field(i))
			}
		}
	case value.IsNil():
	case kind == reflect.Pointer:
		value.Set(s.element.copyOf(value.Elem()).Addr())
	case kind == reflect.Slice:
		copied := reflect.MakeSlice(value.Type(), value.Len(), value.Len())
		for i := range reflect.Copy(copied, value) {
			s.element.unshare(copied.Index(i))
		}
		value.Set(copied)
	case kind == reflect.Map:
		copied := reflect.MakeMapWithSize(value.Type(), value.Len())
		for each := value.MapRange(); each.Next(); {
			copied.SetMapIndex(each.Key(), s.element.copyOf(each.Value()))
		}
		value.Set(copied)
	}
}

func (s *shape) copyOf(value reflect.Value) reflect.Value {
	copied := reflect.New(value.Type()).Elem()
	copied.Set(value)
	s.unshare(copied)
	return copied
}
