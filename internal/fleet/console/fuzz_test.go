package console

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"reflect"
	"strings"
	"testing"

	"pawl/internal/wire/reason"
)

// What a browser sends: a form's mistake is named, a duration reads as it is shown,
// a notice comes only from its own session, and no redirect leaves the site.
func FuzzForm(f *testing.F) {
	f.Add("waves=5,+25%25&soak=1h+30m&attempts=2&not_before=2027-01-31T22:00&via=a&via_from=1.0,1.1", "/devices?search=a")
	f.Add("labels=Site+%3D+a%0D%0Aring%3Db&silence=90s", "//other.test/")
	f.Fuzz(func(t *testing.T, form, text string) {
		values, _ := url.ParseQuery(form) // The console too takes the fields that can be read.
		checkFields(t, values)
		checkNotice(t, text)
		answer := httptest.NewRecorder()
		(&visit{w: answer}).redirect(text)
		// A browser drops tabs and line breaks, and takes a backslash for a slash.
		location := strings.NewReplacer("\t", "", "\n", "", "\r", "", `\`, "/").Replace(answer.Header().Get("Location"))
		if !strings.HasPrefix(location, "/") || strings.HasPrefix(location, "//") {
			t.Fatalf("it redirects to %q", location)
		}
	})
}

func checkFields(t *testing.T, values url.Values) {
	typed := fields{Values: values}
	labels := typed.labels()
	var lines string
	for key, value := range labels {
		lines += key + "=" + value + "\r\n"
	}
	if again := (&fields{Values: url.Values{"labels": {lines}}}).labels(); !reflect.DeepEqual(again, labels) {
		t.Fatalf("the labels are %q, and %q when they are saved again", labels, again)
	}
	spec, err := readSpec(values)
	if err != nil {
		if !reason.Is(err, reason.BadRequest) || !strings.Contains(err.Error(), ` is "`) {
			t.Fatalf("the mistake is worded %v", err)
		}
		return
	}
	values.Set("soak", duration(spec.SoakSeconds))
	if again, err := readSpec(values); err != nil || !reflect.DeepEqual(again, spec) {
		t.Fatalf("%+v reads as %+v with the soak %s (%v)", spec, again, values.Get("soak"), err)
	}
}

func checkNotice(t *testing.T, text string) {
	answer := httptest.NewRecorder()
	visitWith := func(secret, cookie string) *visit {
		return &visit{console: &console{public: new(url.URL)}, secret: secret, w: answer, r: &http.Request{Header: http.Header{"Cookie": {cookie}}}}
	}
	visitWith("mine", "").leaveNotice(text)
	cookie, _, _ := strings.Cut(answer.Header().Get("Set-Cookie"), ";")
	if got := visitWith("mine", cookie).takeNotice(); got != reason.Clip(text, maxNoticeBytes) {
		t.Fatalf("the notice comes back as %q", got)
	}
	if got := visitWith("another", cookie).takeNotice() + visitWith("mine", noticeCookie+"="+text).takeNotice(); got != "" {
		t.Fatalf("the notice %q is shown to a session that did not leave it", got)
	}
}
