package client_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/client"
)

// A stored struct in a request or an answer could not change without changing the API.
func TestTheAPIHoldsNoStoredStruct(t *testing.T) {
	seen := map[reflect.Type]bool{}
	var visit func(path string, of reflect.Type)
	visit = func(path string, of reflect.Type) {
		switch of.Kind() {
		case reflect.Pointer, reflect.Slice, reflect.Map:
			visit(path, of.Elem())
		case reflect.Struct:
			if strings.HasPrefix(of.PkgPath(), "pawl/internal/fleet/") {
				t.Errorf("%s is a %s", path, of)
			}
			if !seen[of] && strings.HasPrefix(of.PkgPath(), "pawl/") {
				seen[of] = true
				for field := range of.Fields() {
					visit(path+"."+field.Name, field.Type)
				}
			}
		default:
		}
	}
	for method := range reflect.TypeFor[*client.Client]().Methods() {
		for _, each := range slices.AppendSeq(slices.Collect(method.Type.Ins())[1:], method.Type.Outs()) {
			visit(method.Name, each)
		}
	}
	if !seen[reflect.TypeFor[fleet.Stone]()] {
		t.Error("the walk did not reach a campaign's stepping stones")
	}
}
