package tomlfile_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"pawl/internal/platform/tomlfile"
)

type sample struct {
	Deadline tomlfile.Duration `toml:"deadline"`
	Note     string            `toml:"note"`
	Effect   []struct {
		Name string   `toml:"name"`
		Run  []string `toml:"run"`
		HTTP struct {
			URL string `toml:"url"`
		} `toml:"http"`
	} `toml:"effect"`
}

func TestMistakesNameFileLineAndField(t *testing.T) {
	for content, want := range map[string]string{
		"\nnote = 3":                     "f.toml:2: note: expected a string in quotes, found a TOML integer",
		"[[effect]]\nrun = 'ls'":         "f.toml:2: effect.run: expected a list in [brackets], found a TOML string",
		"[[effect]]\n\nnick = 'x'":       "f.toml:3: effect.nick: unknown field",
		"[[effects]]":                    "f.toml:1: effects: unknown table",
		"\ndeadline = 30":                `f.toml:2: deadline: "30" is not a duration`,
		"\ndeadline = 'soon'":            `f.toml:2: deadline: "soon" is not a duration`,
		"note = 'a'\nnote = 'b'":         "f.toml:2: note: ",
		"note = 'a'\n\ndeadline = \"30s": "f.toml:3: ",
		"note =\u00a0'a'":                "f.toml:1: column 7 has a no-break space (U+00A0)",
		"\nnote\u00a0= 'a'":              "f.toml:2: column 5 has a no-break space (U+00A0)",
		"\u00a0note = 'a'":               "f.toml:1: column 1 has a no-break space (U+00A0)",
		"note = 'a'\u200b":               "f.toml:1: column 11 has a zero-width space (U+200B)",
		"note = “a”":                     "f.toml:1: column 8 has a typographic quotation mark (U+201C)",
		"\xff\xfen\x00o\x00":             "f.toml:1: this is not text in UTF-8",
		"'note\u00a0' = 'a'":             "f.toml:1: note\u00a0: unknown field \"note\\u00a0\"",
		"[effect]\nname = 'a'":           "f.toml:1: effect: is a list: write [[effect]]",
		"[[effect]]\n[[effect.http]]":    "f.toml:2: effect.http: there is only one such table: write [effect.http]",
		"note = 'a'\rdeadline = '1s'":    "f.toml:1: a line ends with a carriage return alone",
		"deadline.duration = 5":          "f.toml:1: deadline.duration: unknown field",
	} {
		_, err := tomlfile.Decode("f.toml", []byte(content), &sample{})
		if err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", content, err, want)
		}
	}
}

func TestWindowsFileReadsTheSame(t *testing.T) {
	var got sample
	_, err := tomlfile.Decode("f.toml", []byte("\uFEFFdeadline = '1d12h'\r\nnote = '''\r\na\r\nb'''\r\n"), &got)
	if err != nil || got.Deadline.Duration != 36*time.Hour || got.Note != "a\nb" {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestErrorfFindsTheLine(t *testing.T) {
	const content = "note = 'x'\n[[effect]]\nname = 'a'\nhttp = { url = 'u' }\n\n[[effect]]\nName = 'b'\n[effect.http]\nurl = 'v'\n"
	file, err := tomlfile.Decode("f.toml", []byte(content), &sample{})
	if err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		"note":              "f.toml:1: note: bad",
		"deadline":          "f.toml:1: deadline: bad",
		"effect.0.http.url": "f.toml:4: effect.http.url: bad",
		"effect.1.name":     "f.toml:7: effect.name: bad",
		"effect.1.run":      "f.toml:6: effect.run: bad",
		"effect.1.http.url": "f.toml:9: effect.http.url: bad",
	} {
		if got := file.Errorf(path, "bad").Error(); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
	if !file.Has("effect.1.name") || file.Has("effect.1.run") {
		t.Error("Has does not tell a present field from an absent one")
	}
}

func TestParseDuration(t *testing.T) {
	for text, want := range map[string]time.Duration{"30s": 30 * time.Second, "7d": 168 * time.Hour, "0s": 0, "1d30m": 1470 * time.Minute} {
		if got, err := tomlfile.ParseDuration(text); err != nil || got != want {
			t.Errorf("%s: got %v, %v", text, got, err)
		}
	}
	for _, text := range []string{"", "30", "-1s", "d", "1.5d", "1d-1h", "999999999d", "2days"} {
		if got, err := tomlfile.ParseDuration(text); err == nil {
			t.Errorf("%q was read as %v", text, got)
		}
	}
}

func manyKeys(format string) []byte {
	var content []byte
	for i := range 30_000 {
		content = fmt.Appendf(content, format, i)
	}
	return content
}

func TestKeysAreCountedForEachEntry(t *testing.T) {
	if _, err := tomlfile.Decode("f.toml", manyKeys("[[effect]]\nname = '%d'\n"), &sample{}); err != nil {
		t.Error(err)
	}
	if _, err := tomlfile.Decode("f.toml", manyKeys("k%d = 1\n"), &sample{}); err == nil || err.Error() != "f.toml:1: k0: unknown field" {
		t.Errorf("unknown keys gave %v", err)
	}
	for _, format := range []string{"k%d = 1\n", "[t%d]\n", "[[t%d]]\n", "[[t]]\nk%d = 1\n"} {
		if _, err := tomlfile.DecodeKnown("f.toml", manyKeys(format), &sample{}); err == nil || !strings.Contains(err.Error(), "limit of 4096") {
			t.Errorf("%q gave %v", format, err)
		}
	}
}

func BenchmarkUnknownKeys(b *testing.B) {
	content := manyKeys("k%d = 1\n")
	for b.Loop() {
		_, _ = tomlfile.Decode("f.toml", content, &sample{})
	}
}
