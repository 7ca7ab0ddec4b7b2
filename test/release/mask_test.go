package release_test

import (
	"regexp"
	"testing"
	"time"

	"pawl/test/rig/rigtest"
)

var (
	online    = regexp.MustCompile(`"online":(true|false)`)
	challenge = regexp.MustCompile(`"challenge":"\w+"`)
	unheard   = regexp.MustCompile(`(offline|silent) for \d+ (hours|days)`)
	timestamp = regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
)

// mask takes out what the clock or chance decides: whether a device was seen lately and how long ago,
// a challenge's nonce, and times since the test began. Recorded times stay.
func mask(body []byte, began time.Time) []byte {
	body = online.ReplaceAll(body, []byte(`"online":"MASKED"`))
	body = unheard.ReplaceAll(body, []byte(`$1 for MASKED`))
	body = challenge.ReplaceAll(body, []byte(`"challenge":"MASKED"`))
	return timestamp.ReplaceAllFunc(body, func(text []byte) []byte {
		at, err := time.Parse(time.RFC3339, string(text))
		if err != nil || at.Before(began.Truncate(time.Second)) || at.After(time.Now()) {
			return text
		}
		return []byte("NOW")
	})
}

// awaitNextSecond keeps a recording's last times from being masked as the test's own.
func awaitNextSecond(t *testing.T) {
	ended := time.Now()
	rigtest.Eventually(t, "the next second", func() bool { return time.Now().Truncate(time.Second).After(ended) })
}
