package httpclient_test

import (
	"net/http"
	"testing"
	"time"

	"pawl/internal/platform/httpclient"
)

func TestRetryAfter(t *testing.T) {
	const noon = "Tue, 01 Jan 2030 12:00:00 GMT"
	right := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		retryAfter, date string
		now              time.Time
		want             time.Duration
	}{
		"none":                 {"", noon, right, 0},
		"seconds":              {"3", "", right, 3 * time.Second},
		"negative":             {"-3", "", right, 0},
		"words":                {"soon", noon, right, 0},
		"a day":                {"86400", "", right, time.Hour},
		"beyond any integer":   {"99999999999999999999999", "", right, time.Hour},
		"a clock in 1970":      {"Tue, 01 Jan 2030 12:00:30 GMT", noon, time.Unix(0, 0), 30 * time.Second},
		"a clock years ahead":  {"Tue, 01 Jan 2030 12:00:30 GMT", noon, right.AddDate(9, 0, 0), 30 * time.Second},
		"an obsolete spelling": {"Tue Jan  1 12:00:30 2030", noon, right, 30 * time.Second},
		"a date that is past":  {"Tue, 01 Jan 2030 11:00:00 GMT", noon, right, 0},
		"no Date":              {"Tue, 01 Jan 2030 12:00:30 GMT", "", right, 30 * time.Second},
		"no Date, and in 1970": {"Tue, 01 Jan 2030 12:00:30 GMT", "", time.Unix(0, 0), time.Hour},
	} {
		if got := httpclient.RetryAfter(http.Header{"Retry-After": {c.retryAfter}, "Date": {c.date}}, c.now); got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}
