package slot_test

import (
	"testing"

	"pawl/internal/wire/slot"
)

func TestWhichVersionIsEvidentlyNewer(t *testing.T) {
	for _, pair := range [][2]string{{"2.10", "2.9"}, {"2.0.1", "2"}, {"v3", "2.9+7"}, {"2027.02", "2027.1-rc1"}, {"0.1", "0"}} {
		if !slot.Newer(pair[0], pair[1]) || slot.Newer(pair[1], pair[0]) {
			t.Errorf("%q is not taken for newer than %q", pair[0], pair[1])
		}
	}
	for _, pair := range [][2]string{
		{"2.0", "2"}, {"2.0", "2.0-rc1"}, {"2.0+2", "2.0+1"}, {"3", ""}, {"3", "kirkstone"}, {"b", "a"}, {"3.", "2"}, {"3 ", "2"}, {"99999999999999999999", "1"},
	} {
		if slot.Newer(pair[0], pair[1]) || slot.Newer(pair[1], pair[0]) {
			t.Errorf("one of %q is taken for newer", pair)
		}
	}
}
