// Package window reads recurring windows of local time, such as
// "Mon-Fri 22:00-04:00", and tells when the next one opens. It does no I/O.
package window

import (
	"fmt"
	"strings"
	"time"
)

const daysInWeek = 7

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
		return 24 * 60, true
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

// Schedule is a set of windows in one time zone. With none, it is always open.
type Schedule struct {
	Windows []Window
	Zone    *time.Location
}

// Always reports whether the schedule is open whatever the time.
func (s Schedule) Always() bool { return len(s.Windows) == 0 }

// NextOpen returns the first moment from now on at which a window is open.
func (s Schedule) NextOpen(now time.Time) time.Time {
	if s.Always() {
		return now
	}
	var next time.Time
	year, month, today := now.In(s.Zone).Date()
	at := func(day, minutes int) time.Time { return time.Date(year, month, day, 0, minutes, 0, 0, s.Zone) }
	// Two weeks, since a change to summer time can swallow one week's window.
	for day := today - 1; day <= today+2*daysInWeek; day++ {
		for _, window := range s.Windows {
			opens, closes := at(day, window.opens), at(day, window.closes)
			if window.closes <= window.opens {
				closes = at(day+1, window.closes)
			}
			if opens.Before(now) {
				opens = now
			}
			earliest := next.IsZero() || opens.Before(next)
			if window.days[at(day, 12*60).Weekday()] && opens.Before(closes) && earliest {
				next = opens
			}
		}
	}
	return next
}

func (s Schedule) String() string {
	texts := make([]string, len(s.Windows))
	for i, window := range s.Windows {
		texts[i] = window.text
	}
	return strings.Join(texts, "; ")
}
