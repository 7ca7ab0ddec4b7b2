package tomlfile

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2/unstable"
)

// Duration decodes "30s", "1h30m" or "7d". It is a struct so that a bare
// number is refused, where an integer type would take it for nanoseconds.
type Duration struct{ time.Duration }

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) (err error) {
	if d.Duration, err = ParseDuration(string(text)); err != nil {
		// Only this kind of error gets a position when the value is not a string.
		return unstable.NewParserError(text, "%s", err)
	}
	return nil
}

// ParseDuration reads Go's notation for a duration that is not negative, with
// an optional number of days in front.
func ParseDuration(text string) (time.Duration, error) {
	invalid := fmt.Errorf(`%q is not a duration such as "30s", "5m", "24h" or "7d"`, text)
	spelled := text
	if count, rest, found := strings.Cut(text, "d"); found {
		days, err := strconv.ParseUint(count, 10, 32)
		if err != nil || strings.IndexAny(rest, "0123456789") > 0 {
			return 0, invalid
		}
		spelled = fmt.Sprintf("%dh%s", 24*days, rest)
	}
	duration, err := time.ParseDuration(spelled)
	if err != nil || duration < 0 {
		return 0, invalid
	}
	return duration, nil
}
