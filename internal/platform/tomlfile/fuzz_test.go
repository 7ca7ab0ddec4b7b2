package tomlfile_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/pelletier/go-toml/v2"

	"pawl/internal/platform/tomlfile"
)

// everyShape has a field of each kind that a config or a plan has.
type everyShape struct {
	Name   string            `toml:"name"`
	Wait   tomlfile.Duration `toml:"wait"`
	Labels map[string]string `toml:"labels"`
	Table  struct {
		On   bool     `toml:"on"`
		List []string `toml:"list"`
	} `toml:"table"`
	Entries []struct {
		Count int            `toml:"count"`
		Free  map[string]any `toml:"free"`
		Inner *struct {
			URL string `toml:"url"`
		} `toml:"inner"`
	} `toml:"entry"`
}

var place = regexp.MustCompile(`^f\.toml:(\d+): `)

// Decode takes only what the TOML library's strict mode takes, and names a line of the file for the rest.
func FuzzDecode(f *testing.F) {
	for _, seed := range []string{
		"name = 'a'\nwait = '1d2h'\n[labels]\nname = 'b'\n[table]\non = true\nlist = ['x']\n",
		"[[entry]]\ncount = 1\nfree = { a = [1, { b = 2 }] }\n[entry.inner]\nurl = \"\"\"\nu\"\"\"\n[[Entry]]\n",
		"entry = [{ inner.url = 1 }]", "[entry]", "[[table]]", "name = “a”", "wait = 5", "Name = 'a'\nname = 'b'", "7d", "1h30m", "0d1.5s",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		checkDuration(t, text)
		_, _ = tomlfile.DecodeKnown("f.toml", []byte(text), new(everyShape)) // It goes on where Decode stops.
		file, err := tomlfile.Decode("f.toml", []byte(text), new(everyShape))
		if err == nil {
			strict := toml.NewDecoder(strings.NewReader(strings.TrimPrefix(text, "\uFEFF"))).DisallowUnknownFields()
			// Pawl also takes the line ends of a file that was converted to CRLF twice.
			if err := strict.Decode(new(everyShape)); err != nil && !strings.Contains(text, "\r\r\n") {
				t.Fatalf("it passes, and the library says: %v", err)
			}
			err = file.Slip(tomlfile.Overridden, tomlfile.Respelled, tomlfile.Stray, tomlfile.Shadow)
		}
		if err == nil {
			return
		}
		found := place.FindStringSubmatch(err.Error())
		if found == nil || !utf8.ValidString(err.Error()) {
			t.Fatalf("the mistake is worded %q", err)
		}
		if line, _ := strconv.Atoi(found[1]); line < 1 || line > strings.Count(text, "\n")+1 {
			t.Fatalf("the file has no such line: %v", err)
		}
	})
}

func checkDuration(t *testing.T, text string) {
	got, err := tomlfile.ParseDuration(text)
	if inGo, goErr := time.ParseDuration(text); goErr == nil && inGo >= 0 && (err != nil || got != inGo) {
		t.Fatalf("Go reads %s, and Pawl %s (%v)", inGo, got, err)
	}
	if err != nil {
		return
	}
	const day = 24 * time.Hour
	inDays := fmt.Sprintf("%dd%s", got/day, got%day)
	if again, err := tomlfile.ParseDuration(inDays); got < 0 || again != got || err != nil {
		t.Fatalf("it reads as %s, and %s as %s (%v)", got, inDays, again, err)
	}
}
