package config

import (
	"cmp"
	"strconv"
	"strings"
	"time"

	"github.com/pelletier/go-toml/v2/unstable"

	"pawl/internal/device/usage"
	"pawl/internal/platform/tomlfile"
)

// Download is the [download] table.
type Download struct {
	CacheDir string `toml:"cache_dir"`
	CAFile   string `toml:"ca_file"`
	// RateLimit is per second. Zero means none.
	RateLimit Bytes  `toml:"rate_limit"`
	KeepFree  Bytes  `toml:"keep_free"`
	Budget    Budget `toml:"budget"`
	// Stream lets RAUC stream a bundle that an intent pins by manifest hash.
	Stream bool `toml:"stream"`
	// StreamOnly forbids a whole download in a stream's place.
	StreamOnly bool `toml:"stream_only"`
}

func defaultDownload() Download { return Download{KeepFree: 1 << 20, Stream: true} }

// Limits are the settings about data.
func (d Download) Limits() usage.Limits {
	return usage.Limits{Budget: d.Budget.limit, StreamOnly: d.StreamOnly}
}

// Budget is a size for a period, written like "300 MB/30d" or "1 GB per month".
type Budget struct{ limit usage.Budget }

// UnmarshalText implements encoding.TextUnmarshaler.
func (b *Budget) UnmarshalText(text []byte) error {
	spelled := strings.ToLower(strings.Join(strings.Fields(string(text)), " "))
	if spelled == "" || spelled == "none" || spelled == "unlimited" {
		*b = Budget{}
		return nil
	}
	for _, word := range []string{" per ", " every ", " in ", " a "} {
		spelled = strings.Replace(spelled, word, "/", 1)
	}
	size, per, _ := strings.Cut(spelled, "/")
	size, per = strings.TrimSpace(size), strings.ReplaceAll(per, " ", "")
	var bytes Bytes
	period := parsePeriod(per)
	switch hasUnit := strings.TrimRight(size, "0123456789") == size || size == "0"; {
	case !hasUnit || bytes.UnmarshalText([]byte(size)) != nil || period < time.Second:
		// Only this kind of error gets a position when the value is not a string.
		return unstable.NewParserError(text, `%q is not a size and a period such as "300 MB/30d" or "1 GB/month"`, text)
	case strings.HasSuffix(per, "m") && period <= 12*time.Minute:
		return unstable.NewParserError(text, `%q may mean months or minutes: write "month" or "min"`, text)
	}
	b.limit = usage.Budget{Bytes: int64(bytes), Period: period}
	return nil
}

// parsePeriod reads a duration, or a unit with an optional count. It returns zero for anything else.
func parsePeriod(text string) time.Duration {
	if period, err := tomlfile.ParseDuration(text); err == nil {
		return period
	}
	const day, maxLongUnits = 24 * time.Hour, 255 // More years would overflow.
	name := strings.TrimLeft(text, "0123456789")
	count, err := strconv.ParseUint(cmp.Or(strings.TrimSuffix(text, name), "1"), 10, 16)
	if err != nil {
		return 0
	}
	var unit time.Duration
	switch strings.TrimSuffix(name, "s") {
	case "sec", "second":
		unit = time.Second
	case "m", "min", "minute":
		unit = time.Minute
	case "h", "hr", "hour":
		unit = time.Hour
	case "d", "day":
		unit = day
	case "w", "wk", "week":
		unit = 7 * day
	case "mo", "mon", "month":
		unit = 31 * day // So that no month on a bill can have more.
	case "y", "yr", "year":
		unit = 366 * day
	}
	if unit > day && count > maxLongUnits {
		return 0
	}
	return time.Duration(count) * unit
}
