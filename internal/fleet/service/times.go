package service

import (
	"slices"
	"strings"
	"time"

	"pawl/internal/platform/tomlfile"
	"pawl/internal/wire/reason"
)

// span is the time that a date or an instant stands for. It is zero if none was given.
type span struct{ from, before time.Time }

// parseSpan reads a date, a time, or how long ago. It takes no date whose day and month could be swapped.
func parseSpan(field, text string, now time.Time) (span, error) {
	if text == "" {
		return span{}, nil
	}
	spelled := strings.ToUpper(strings.Replace(strings.TrimSpace(text), " ", "T", 1))
	for layout, length := range map[string]time.Duration{
		time.DateOnly: 24 * time.Hour, "2006-01-02T15:04": time.Minute, "2006-01-02T15:04:05": time.Second, time.RFC3339: time.Second,
	} {
		if at, err := time.Parse(layout, spelled); err == nil {
			return span{at.UTC(), at.UTC().Add(length)}, nil
		}
	}
	if at, err := ago(field, text, now); err == nil {
		return span{at, at.Add(time.Millisecond)}, nil
	}
	return span{}, reason.BadRequest.Because("%s is %q, which is not a date, a time or a duration", field, reason.Clip(text, 60)).
		Then("write it like 2027-01-31, 2027-01-31T08:00:00Z or 30d")
}

// ago reads a duration, and returns the time that long before now. It is zero if none was given.
func ago(field, text string, now time.Time) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	length, err := tomlfile.ParseDuration(strings.TrimSpace(text))
	if err != nil || length <= 0 {
		return time.Time{}, reason.BadRequest.Because("%s is %q, which is not a length of time", field, reason.Clip(text, 60)).Then("write it like 30m, 12h or 7d")
	}
	// A store takes 1970 for "never".
	return slices.MaxFunc([]time.Time{now.Add(-length), time.UnixMilli(1)}, time.Time.Compare), nil
}
