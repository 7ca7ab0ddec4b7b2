package sqlstore

import (
	"cmp"
	"reflect"
	"time"

	"github.com/go-json-experiment/json"

	"pawl/internal/fleet/store"
)

func (t *tx) arguments(args []any) []any {
	for i, arg := range args {
		if args[i] = plain(arg); args[i] == nil {
			args[i] = t.store.dialect.list(plainList(reflect.ValueOf(arg)))
		}
	}
	return args
}

// plain turns a value into a string, an int64 or bytes. It returns nil for a list.
func plain(arg any) any {
	switch arg := arg.(type) {
	case int64, []byte:
		return arg
	case time.Time:
		if arg.IsZero() {
			return int64(0)
		}
		return arg.UnixMilli()
	case bool:
		if arg {
			return int64(1)
		}
		return int64(0)
	}
	switch value := reflect.ValueOf(arg); {
	case value.Kind() == reflect.String:
		return store.Storable(value.String())
	case value.CanInt():
		return value.Int()
	}
	return nil
}

func plainList(list reflect.Value) any {
	if list.Type().Elem().Kind() == reflect.String {
		texts := make([]string, list.Len())
		for i := range texts {
			texts[i] = store.Storable(list.Index(i).String())
		}
		return texts
	}
	numbers := make([]int64, list.Len())
	for i := range numbers {
		numbers[i] = list.Index(i).Int()
	}
	return numbers
}

func (t *tx) encode(value any) string {
	encoded, err := store.Encode(value)
	t.err = cmp.Or(t.err, err)
	return encoded
}

// document scans JSON into a pointer.
type document struct{ into any }

func (d document) Scan(source any) error {
	text, _ := source.(string)
	return json.Unmarshal([]byte(text), d.into)
}

// instant scans a time.
type instant struct{ into *time.Time }

func (i instant) Scan(source any) error {
	if millis, _ := source.(int64); millis != 0 {
		*i.into = time.UnixMilli(millis).UTC()
	}
	return nil
}
