// Package zone finds the time zone of a device's windows. Unlike time.Local it
// keeps nothing, understands POSIX rules, and never takes UTC for a zone that it
// cannot read.
package zone

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"pawl/internal/platform/smallfile"
	"pawl/internal/wire/reason"
)

// offsetFromUTC is east of Greenwich to most people, and west of it to POSIX.
var offsetFromUTC = regexp.MustCompile(`^(?i:UTC|GMT)[+-]0?[1-9]`)

// Read returns the zone that the setting time_zone names, or the system's if that is empty.
func Read(setting string) (*time.Location, error) { return read(setting, "/etc") }

func read(setting, etc string) (*time.Location, error) {
	if offsetFromUTC.MatchString(setting) {
		return nil, reason.ZoneUnreadable.Because("time_zone %q could lie east or west of Greenwich", setting).
			Then(`use a name such as "Asia/Tokyo", or a POSIX rule such as "JST-9"`)
	}
	source, zone, err := find(setting, etc)
	if err != nil {
		return nil, reason.ZoneUnreadable.Because("the time zone of %s cannot be read, so no window opens: %v", source, err)
	}
	return zone, nil
}

// find looks where the C libraries do.
func find(setting, etc string) (source string, zone *time.Location, err error) {
	if setting != "" && setting != "Local" {
		zone, err = parse(setting)
		return "time_zone", zone, err
	}
	if value, set := os.LookupEnv("TZ"); set {
		zone, err = parse(value)
		return "TZ", zone, err
	}
	// A link that leads nowhere names a zone that the image lacks.
	source = filepath.Join(etc, "localtime")
	if _, err := os.Lstat(source); !errors.Is(err, fs.ErrNotExist) {
		zone, err = readFile(source)
		return source, zone, err
	}
	source = filepath.Join(etc, "TZ") // uClibc's.
	content, err := smallfile.Read(source, smallfile.Value)
	if err == nil || errors.Is(err, fs.ErrNotExist) {
		zone, err = parse(strings.TrimSpace(string(content)))
	}
	return source, zone, err
}

// parse reads a value of TZ: a name, a path or a rule.
func parse(value string) (*time.Location, error) {
	if value = strings.TrimPrefix(value, ":"); value == "" || isUTC(value) {
		return time.UTC, nil
	}
	if filepath.IsAbs(value) {
		return readFile(value)
	}
	zone, err := time.LoadLocation(value)
	if err == nil {
		return zone, nil
	}
	if zone, ok := fromRule(value); ok {
		return zone, nil
	}
	return nil, fmt.Errorf("%q is neither a POSIX rule nor a zone that is installed", value)
}

// isUTC reports whether a zone needs no file.
func isUTC(name string) bool {
	return slices.Contains([]string{"UTC", "UCT", "GMT", "Universal", "Zulu", "Greenwich"}, strings.TrimPrefix(name, "Etc/"))
}

func readFile(path string) (*time.Location, error) {
	content, err := smallfile.Read(path, smallfile.Document)
	if errors.Is(err, fs.ErrNotExist) {
		// An image without zone files may still have its link to UTC's.
		target, _ := os.Readlink(path)
		if _, name, _ := strings.Cut(cmp.Or(target, path), "zoneinfo/"); isUTC(name) {
			return time.UTC, nil
		}
	}
	if err != nil {
		return nil, err
	}
	return time.LoadLocationFromTZData(path, content)
}

// unruled names the time type that applies if a rule is not understood.
const unruled = "?"

// fromRule reads a POSIX rule, which the standard library does only in a zone file.
func fromRule(rule string) (zone *time.Location, ok bool) {
	zone, err := time.LoadLocationFromTZData(rule, ruleFile(rule))
	if err != nil {
		return nil, false
	}
	name, _ := time.Unix(0, 0).In(zone).Zone()
	return zone, name != unruled
}

// ruleFile is a zone file (RFC 8536) with no transitions, and the rule as its footer.
func ruleFile(rule string) []byte {
	zeros := func(n int) string { return strings.Repeat("\x00", n) }
	// The header's last two counts are for one time type and two bytes of names.
	header := "TZif2" + zeros(31) + "\x00\x00\x00\x01" + "\x00\x00\x00\x02"
	block := header + zeros(6) + unruled + "\x00"
	return []byte(block + block + "\n" + rule + "\n")
}
