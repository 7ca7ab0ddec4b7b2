package rigtest

import (
	"os"
	"slices"
	"strings"
	"testing"
)

// OnlyGrows compares names that outside programs rely on with their list in a
// file. With update, new ones are added. None is ever taken out.
func OnlyGrows(t testing.TB, path string, present []string, update bool) {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	listed := strings.FieldsFunc(string(content), func(r rune) bool { return r == '\n' })
	for _, name := range listed {
		if !slices.Contains(present, name) {
			t.Errorf("%s is gone, which breaks programs that use it", name)
		}
	}
	added := slices.DeleteFunc(slices.Clone(present), func(name string) bool { return slices.Contains(listed, name) })
	if update {
		Must(t, os.WriteFile(path, []byte(strings.Join(slices.Sorted(slices.Values(append(listed, added...))), "\n")+"\n"), 0o644))
	} else if len(added) > 0 {
		t.Errorf("%s lacks %q; run this test with -update", path, added)
	}
}
