package visible_test

import (
	"strings"
	"testing"

	"pawl/internal/wire/visible"
)

func TestANameMustBeWhatItLooksLike(t *testing.T) {
	for name, want := range map[string]string{
		"${RAUC_MF_VERSION}": "variable ${RAUC_MF_VERSION}", "v$VERSION": "variable $VERSION", "$(git describe)": "variable $(git describe)",
		"{{ version }}": "variable {{ version }}", "@PV@": "variable @PV@", "%VERSION%": "variable %VERSION%", "%{version}": "variable %{version}",
		"6 ": "ends with a space", " 6": "begins with a space", "6  b": "two spaces", "6\n": "a line break", "6\t1": "a tab",
		"6\u00a0b": `"6\u00a0b" has a no-break space (U+00A0)`, "6\u200b": "zero-width space", "\ufeff6": "byte order mark", "6\u3000b": "unusual space",
		"6\x1b[0m": "control character", "6\u202e1": "invisible", "6\u00ad": "invisible", "6\u3164": "invisible", "6\ufe0f": "invisible", "6\u2800": "unusual space",
		"6\u2013rc": "look-alike of '-'", "\uff16": "look-alike of '6'", "e\u0301t": "accent", "r\u0441": "U+0441 in a Latin word", "6\xff": "not UTF-8",
	} {
		if err := visible.Check(name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+q: got %v, want %s", name, err, want)
		}
	}
	for _, name := range []string{"", "2027.1", "1.0.0-rc.1+b5", "1:2.3~a", "spring 2027", "Frühling", "весна-v2", "春リリース", "2.0β", "gw@site", "100%", "5$", "a%2Fb%2F"} {
		if err := visible.Check(name); err != nil {
			t.Error(err)
		}
	}
}

func TestAlike(t *testing.T) {
	for name, want := range map[string]bool{
		"6-a b ": true, "6-a\u00a0b": true, "6\u200b-a  b": true, "\uff16\u2013a b": true, "6-a b": false, "6-ab": false, "6-A b": false, "7-a b": false,
	} {
		if visible.Alike(name, "6-a b") != want {
			t.Errorf("%+q: want %t", name, want)
		}
	}
}

func TestOutsideTextCannotDriveATerminal(t *testing.T) {
	const text = "\x1b[1;31mred\x1b[0m\x1b]0;title\x07\r\n\tnext\r\x1bc\u009b2J\u202e\x9b"
	if got := visible.Lines(text); got != "red\n\tnext  c 2J \ufffd" {
		t.Errorf("the lines are %+q", got)
	}
	if got := visible.Line(text); got != "red   next  c 2J \ufffd" {
		t.Errorf("the line is %+q", got)
	}
}
