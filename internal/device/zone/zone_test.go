package zone

import (
	"os"
	"path/filepath"
	"testing"
	"time"
	_ "time/tzdata"

	"pawl/internal/wire/reason"
)

const unreadable = "unreadable"

// offsets is a zone's offset in January and in July.
func offsets(setting, etc string) string {
	zone, err := read(setting, etc)
	if reason.Is(err, reason.ZoneUnreadable) {
		return unreadable
	}
	january := time.Date(2027, 1, 15, 12, 0, 0, 0, zone)
	return january.Format("-0700 ") + january.AddDate(0, 6, 0).Format("-0700")
}

func TestSettingAndVariable(t *testing.T) {
	for value, want := range map[string]string{
		"Europe/Berlin":                "+0100 +0200",
		":Asia/Tokyo":                  "+0900 +0900",
		"JST-9":                        "+0900 +0900",
		"<+0545>-5:45":                 "+0545 +0545",
		"CET-1CEST,M3.5.0,M10.5.0/3":   "+0100 +0200",
		"AEST-10AEDT,M10.1.0,M4.1.0/3": "+1100 +1000",
		"UTC0":                         "+0000 +0000",
		"Mars/Olympus":                 unreadable,
		"JST":                          unreadable,
		"CET-1CEST,M13.5.0,M10.5.0":    unreadable,
		"/no/such/zone":                unreadable,
	} {
		t.Setenv("TZ", "PST8")
		if got := offsets(value, t.TempDir()); got != want {
			t.Errorf("time_zone = %q is %s, want %s", value, got, want)
		}
		t.Setenv("TZ", value)
		if got := offsets("", t.TempDir()); got != want {
			t.Errorf("TZ=%s is %s, want %s", value, got, want)
		}
	}
}

func TestAnOffsetFromUTCIsPOSIXOnlyInTheVariable(t *testing.T) {
	t.Setenv("TZ", "UTC+9")
	if setting, variable := offsets("UTC+9", t.TempDir()), offsets("", t.TempDir()); setting != unreadable || variable != "-0900 -0900" {
		t.Errorf("the setting is %s, and the variable %s", setting, variable)
	}
}

func TestTheSystemsZoneIsReadAgain(t *testing.T) {
	t.Setenv("TZ", "")
	os.Unsetenv("TZ")
	etc := t.TempDir()
	write := func(name, content string) func() error {
		return func() error { return os.WriteFile(filepath.Join(etc, name), []byte(content), 0o644) }
	}
	for _, step := range []struct {
		name   string
		change func() error
		want   string
	}{
		{"no zone", func() error { return nil }, "+0000 +0000"},
		{"uClibc's file", write("TZ", "EST5\n"), "-0500 -0500"},
		{"a link to nothing", func() error { return os.Symlink("zone", filepath.Join(etc, "localtime")) }, unreadable},
		{"a damaged file", write("zone", "TZif"), unreadable},
		{"a zone", write("zone", string(ruleFile("JST-9"))), "+0900 +0900"},
		{"another zone", write("zone", string(ruleFile("IST-5:30"))), "+0530 +0530"},
	} {
		if err := step.change(); err != nil {
			t.Fatal(err)
		}
		if got := offsets("", etc); got != step.want {
			t.Errorf("%s: %s, want %s", step.name, got, step.want)
		}
	}
}

func TestALinkToUTCNeedsNoFile(t *testing.T) {
	t.Setenv("TZ", "")
	os.Unsetenv("TZ")
	for name, want := range map[string]string{"Universal": "+0000 +0000", "Etc/UTC": "+0000 +0000", "Asia/Tokyo": unreadable} {
		etc := t.TempDir()
		if err := os.Symlink("zoneinfo/"+name, filepath.Join(etc, "localtime")); err != nil {
			t.Fatal(err)
		}
		if got := offsets("", etc); got != want {
			t.Errorf("%s: %s, want %s", name, got, want)
		}
	}
}
