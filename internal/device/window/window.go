// Package window reads recurring windows of local time, such as
// "Mon-Fri 22:00-04:00", and tells when the next one opens. It does no I/O.
package window

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	daysInWeek   = 7
	minutesInDay = 24 * 60
)

// Window is a span of the day on some days of the week. One that ends at or
// before its start runs past midnight, and belongs to the day on which it opens.
type Window struct {
	text string
	days [daysInWeek]bool
	// opens and closes are minutes on the clock face.
	opens, closes int
}

// Parse reads "[DAYS ]HH:MM-HH:MM", where DAYS is like "Sat,Sun" or "Mon-Fri".
func Parse(text string) (Window, error) {
	window := Window{text: text}
	firstDigit := strings.IndexAny(text, "0123456789")
	opens, closes, found := strings.Cut(text[max(firstDigit, 0):], "-")
	var opensOK, closesOK bool
	window.opens, opensOK = parseMinutes(opens)
	window.closes, closesOK = parseMinutes(closes)
	if !found || !opensOK || !closesOK {
		return Window{}, fmt.Errorf(`%q is not a window such as "02:00-04:00" or "Mon-Fri 22:00-06:00"`, text)
	}
	days := strings.TrimSpace(text[:firstDigit])
	if days == "" {
		days = "Sun-Sat"
	}
	for span := range strings.SplitSeq(days, ",") {
		from, to, isRange := strings.Cut(span, "-")
		if !isRange {
			to = from
		}
		first, firstOK := parseDay(from)
		last, lastOK := parseDay(to)
		if !firstOK || !lastOK {
			return Window{}, fmt.Errorf(`%q is not a day such as "Sat" or a range such as "Mon-Fri"`, strings.TrimSpace(span))
		}
		for day := first; day != last; day = (day + 1) % daysInWeek {
			window.days[day] = true
		}
		window.days[last] = true
	}
	return window, nil
}

func parseMinutes(text string) (minutes int, ok bool) {
	if text = strings.TrimSpace(text); text == "24:00" {
		return minutesInDay, true
	}
	parsed, err := time.Parse("15:04", text)
	return parsed.Hour()*60 + parsed.Minute(), err == nil
}

func parseDay(text string) (day time.Weekday, ok bool) {
	text = strings.TrimSpace(text)
	for day := range time.Weekday(daysInWeek) {
		if strings.EqualFold(text, day.String()) || strings.EqualFold(text, day.String()[:3]) {
			return day, true
		}
	}
	return 0, false
}

// includes reports whether the window is open when a clock shows this day and minute.
func (w Window) includes(day time.Weekday, minute int) bool {
	closes := w.closes
	for closes <= w.opens {
		closes += minutesInDay
	}
	spans := func(minute int) bool { return w.opens <= minute && minute < closes }
	openedToday := w.days[day] && spans(minute)
	openedYesterday := w.days[(day+daysInWeek-1)%daysInWeek] && spans(minute+minutesInDay)
	return openedToday || openedYesterday
}

// Schedule is a set of windows in one time zone. With none, it is always open.
type Schedule struct {
	Windows []Window
	Zone    *time.Location
	// Unreadable says why the windows are not known, and ZoneErr why their zone is not.
	Unreadable, ZoneErr error
}

// Err says why nobody can tell when the schedule is open. It is closed then.
func (s Schedule) Err() error { return cmp.Or(s.Unreadable, s.ZoneErr) }

// Always reports whether the schedule is open whatever the time.
func (s Schedule) Always() bool { return len(s.Windows) == 0 && s.Unreadable == nil }

// NextOpen returns the first moment from now on at which a window is open. It
// goes by what the zone's clocks show, so an hour that they skip has no window,
// and one that they repeat has it twice. Err must be nil.
func (s Schedule) NextOpen(now time.Time) time.Time {
	if s.Always() {
		return now
	}
	// More than two weeks, since a change to summer time can swallow one week's window.
	horizon := now.Add((2*daysInWeek + 1) * 24 * time.Hour)
	at := now.In(s.Zone)
	for at.Before(horizon) && !s.open(at) {
		at = at.Add(time.Minute - time.Duration(at.Second())*time.Second - time.Duration(at.Nanosecond()))
	}
	return at
}

func (s Schedule) open(local time.Time) bool {
	day := local.Weekday()
	hour, minute, _ := local.Clock()
	return slices.ContainsFunc(s.Windows, func(w Window) bool { return w.includes(day, hour*60+minute) })
}

func (s Schedule) String() string {
	texts := make([]string, len(s.Windows))
	for i, window := range s.Windows {
		texts[i] = window.text
	}
	return strings.Join(texts, "; ")
}
