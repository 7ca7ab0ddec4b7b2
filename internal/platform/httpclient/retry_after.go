package httpclient

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// MaxRetryAfter keeps one mistaken header from silencing a device for longer.
const MaxRetryAfter = time.Hour

// RetryAfter is the pause that a reply asks for, in seconds or as a date, or zero.
//
// A date is measured from the reply's own Date, since the device's clock may be
// wrong by years. now stands in only for a server that sends none.
func RetryAfter(header http.Header, now time.Time) time.Duration {
	value := header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 32); err == nil || errors.Is(err, strconv.ErrRange) {
		return min(time.Duration(seconds)*time.Second, MaxRetryAfter)
	}
	until, err := http.ParseTime(value)
	if err != nil {
		return 0
	}
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		now = sent
	}
	return min(max(until.Sub(now), 0), MaxRetryAfter)
}
