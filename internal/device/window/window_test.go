package window_test

import (
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"pawl/internal/device/window"
)

func TestNextOpen(t *testing.T) {
	berlin, err := time.LoadLocation("Europe/Berlin")
	if err != nil {
		t.Fatal(err)
	}
	const layout = "Mon 2006-01-02 15:04 MST"
	for _, c := range []struct{ name, windows, now, want string }{
		{"before", "02:00-04:00", "Mon 2027-01-04 01:59 CET", "Mon 2027-01-04 02:00 CET"},
		{"inside", "02:00-04:00", "Mon 2027-01-04 03:59 CET", "Mon 2027-01-04 03:59 CET"},
		{"the end is outside", "02:00-04:00", "Mon 2027-01-04 04:00 CET", "Tue 2027-01-05 02:00 CET"},
		{"past midnight belongs to the opening day", "Mon-Fri 22:00-04:00", "Sat 2027-01-09 03:00 CET", "Sat 2027-01-09 03:00 CET"},
		{"and not to the closing day", "Mon-Fri 22:00-04:00", "Mon 2027-01-04 03:00 CET", "Mon 2027-01-04 22:00 CET"},
		{"days wrap round the week", "fri-MON 10:00 - 11:00", "Sat 2027-01-09 12:00 CET", "Sun 2027-01-10 10:00 CET"},
		{"the earliest of several", "Sunday 01:00-02:00;Tue, Thu 05:00-06:00", "Wed 2027-01-06 12:00 CET", "Thu 2027-01-07 05:00 CET"},
		{"all day", "Sat 00:00-24:00", "Sat 2027-01-09 23:59 CET", "Sat 2027-01-09 23:59 CET"},
		{"summer time swallows a window", "Sun 02:00-03:00", "Sat 2027-03-27 12:00 CET", "Sun 2027-04-04 02:00 CEST"},
		{"or its beginning", "02:30-04:00", "Sun 2027-03-28 01:00 CET", "Sun 2027-03-28 03:00 CEST"},
		{"or its end", "01:00-02:30", "Sun 2027-03-28 03:10 CEST", "Mon 2027-03-29 01:00 CEST"},
		{"a repeated hour has its window", "02:00-02:30", "Sun 2027-10-31 01:00 CEST", "Sun 2027-10-31 02:00 CEST"},
		{"twice", "02:00-02:30", "Sun 2027-10-31 02:30 CEST", "Sun 2027-10-31 02:00 CET"},
		{"and closes between", "01:00-02:30", "Sun 2027-10-31 02:45 CEST", "Sun 2027-10-31 02:00 CET"},
		{"from midnight to midnight", "Mon 24:00-00:00", "Mon 2027-01-04 12:00 CET", "Tue 2027-01-05 00:00 CET"},
	} {
		schedule := window.Schedule{Zone: berlin}
		for text := range strings.SplitSeq(c.windows, ";") {
			parsed, err := window.Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			schedule.Windows = append(schedule.Windows, parsed)
		}
		now, err := time.ParseInLocation(layout, c.now, berlin)
		if err != nil {
			t.Fatal(err)
		}
		if got := schedule.NextOpen(now.UTC()).In(berlin).Format(layout); got != c.want {
			t.Errorf("%s: opens at %s, want %s", c.name, got, c.want)
		}
	}
}

func TestParseRefuses(t *testing.T) {
	for _, text := range []string{"", "Mon", "02:00", "2-4", "02:00-25:00", "Mo 02:00-04:00", "Mon- 02:00-04:00", "02:00-04:00 Mon", "10:00pm-11:00pm"} {
		if _, err := window.Parse(text); err == nil {
			t.Errorf("%q was taken for a window", text)
		}
	}
}
