package statement

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"reflect"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// fields is the set of object members that a payload spells out. It tells a
// field that is absent from one that is zero.
type fields map[jsontext.Pointer]bool

// decodeStrictly refuses whatever a lenient reader would skip or coerce: a
// device must not ignore a restriction that it does not understand.
func decodeStrictly[S Statement](payload []byte) (Statement, error) {
	var decoded S
	if err := json.Unmarshal(payload, &decoded, json.RejectUnknownMembers(true)); err != nil {
		return nil, badField("%s", explainJSON(err))
	}
	present, err := presentFields(payload)
	if err != nil {
		return nil, err
	}
	if err := decoded.validate(present); err != nil {
		return nil, err
	}
	return decoded, nil
}

func presentFields(payload []byte) (fields, error) {
	present := fields{}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(payload))
	for {
		token, err := decoder.ReadToken()
		switch {
		case errors.Is(err, io.EOF):
			return present, nil
		case err != nil:
			return nil, badField("%s", explainJSON(err))
		case token.Kind() == 'n':
			return nil, badField("%s is null: give a value or leave it out", fieldName(decoder.StackPointer()))
		}
		if container, _ := decoder.StackIndex(decoder.StackDepth()); container == '{' {
			present[decoder.StackPointer()] = true
		}
	}
}

// explainJSON words a decoding error in terms of fields, not of Go types.
func explainJSON(err error) string {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return fieldName(syntax.JSONPointer) + " is repeated"
		}
		return fmt.Sprintf("not valid JSON at byte %d: %v", syntax.ByteOffset, syntax.Err)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok || semantic.GoType == nil {
		return err.Error()
	}
	field := fieldName(semantic.JSONPointer)
	if errors.Is(err, json.ErrUnknownName) {
		return field + " is an unknown field (names are lower case)"
	}
	switch kind := semantic.GoType.Kind(); {
	case semantic.GoType == reflect.TypeFor[time.Time]():
		return field + ` must be a time such as "2027-01-01T00:00:00Z"`
	case kind == reflect.Int || kind == reflect.Int64 || kind == reflect.Uint64:
		return field + " must be a whole number in range, with no sign, point, exponent or quotes"
	case kind == reflect.String || kind == reflect.Bool:
		return fmt.Sprintf("%s must be a %s", field, kind)
	case kind == reflect.Slice:
		return field + " must be a list"
	case semantic.Err != nil:
		return fmt.Sprintf("%s: %v", field, semantic.Err)
	}
	return field + " must be an object"
}

func fieldName(pointer jsontext.Pointer) string {
	if pointer == "" {
		return "the content"
	}
	return strings.ReplaceAll(string(pointer[1:]), "/", ".")
}
