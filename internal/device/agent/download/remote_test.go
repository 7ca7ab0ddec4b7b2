package download

import (
	"bytes"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/reason"
)

func TestErrorPageIsNeverKept(t *testing.T) {
	page := []byte("<html><body>Please log in</body></html>")
	answering := func(status int, contentType string) http.HandlerFunc {
		return func(out http.ResponseWriter, _ *http.Request) {
			out.Header().Set("Content-Type", contentType)
			out.WriteHeader(status)
			_, _ = out.Write(page)
		}
	}
	for name, test := range map[string]struct {
		server http.HandlerFunc
		code   reason.Code
		text   string
	}{
		"not found":         {answering(http.StatusNotFound, "text/html"), reason.BundleUnavailable, "404 Not Found"},
		"overloaded":        {answering(http.StatusServiceUnavailable, "text/plain"), reason.BundleUnavailable, "503"},
		"portal":            {answering(http.StatusOK, "text/html"), reason.BundleUnavailable, "may want a login"},
		"portal, in chunks": {unmeasured("text/html; charset=utf-8", page), reason.BundleUnavailable, "may want a login"},
		"a message as 200":  {answering(http.StatusOK, "application/json"), reason.BundleMismatch, "1048576 bytes"},
		"the same, chunked": {unmeasured("application/json", page), reason.BundleMismatch, "shorter"},
	} {
		for _, had := range []int64{0, 10, half} {
			t.Run(name, func(t *testing.T) {
				inWorld(t, func(w *world) {
					if had > 0 {
						w.leave(partName(wanted), bundle[:had])
					}
					w.serve(test.server)
					w.expectProblem(time.Hour, wanted, test.code, test.text)
					w.expectReceived(wanted, had)
					if changes := w.changes.Load(); changes != 1 {
						w.Errorf("one fault was announced %d times", changes)
					}
					w.serve(serving(bundle))
					w.expectBundle(5*time.Minute, wanted)
				})
			})
		}
	}
}

func TestWrongBundleIsNotKeptAndSeldomFetched(t *testing.T) {
	for name, server := range map[string]http.HandlerFunc{
		"same size":            serving(otherBundle),
		"longer, in chunks":    unmeasured("application/octet-stream", slices.Concat(otherBundle, otherBundle)),
		"shorter, in chunks":   unmeasured("application/octet-stream", otherBundle[:half]),
		"same size, in chunks": unmeasured("application/octet-stream", otherBundle),
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				w.serve(server)
				w.expectProblem(day, wanted, reason.BundleMismatch, bundleURL)
				w.expectFiles()
				// The shortest pauses allow 21 looks at the file's end.
				if requests := len(w.asked("Range")); requests > 24 {
					w.Errorf("it was asked for %d times in a day", requests)
				}
				w.expectSent(1, 2)
				w.serve(serving(bundle))
				w.expectBundle(day, wanted)
			})
		})
	}
}

func TestPauseAfterAWrongBundleGrowsWithItsSize(t *testing.T) {
	for size, want := range map[int64]time.Duration{1: time.Second, 1 << 20: 17 * time.Second, 256 << 20: time.Hour, 1 << 62: time.Hour} {
		if got := refetchBackoff(size).delay(0); got < want/2 || got > want {
			t.Errorf("%d bytes wait %v, not up to %v", size, got, want)
		}
	}
}

func TestRetryAfterIsHonoured(t *testing.T) {
	// The device's clock is thirty years behind the server's.
	for _, tenMinutes := range []string{"600", "Tue, 01 Jan 2030 12:10:00 GMT"} {
		inWorld(t, func(w *world) {
			w.serve(func(out http.ResponseWriter, _ *http.Request) {
				out.Header().Set("Date", "Tue, 01 Jan 2030 12:00:00 GMT")
				out.Header().Set("Retry-After", tenMinutes)
				out.WriteHeader(http.StatusTooManyRequests)
			})
			w.expectProblem(599*time.Second, wanted, reason.BundleUnavailable, "429")
			w.expectRanges("")
			w.serve(serving(bundle))
			w.expectBundle(601*time.Second, wanted)
		})
	}
}

func TestRateLimit(t *testing.T) {
	for _, test := range []struct {
		content []byte
		rate    int64
	}{{bundle, 8 << 10}, {bundle[:500], 5}} {
		inWorld(t, func(w *world) {
			w.options.BytesPerSecond = test.rate
			w.restart()
			w.serve(serving(test.content))
			request := requestFor(test.content, bundleURL)
			takes := time.Duration(request.Size/test.rate) * time.Second
			if state := w.after(takes*98/100, request); state != (State{}) {
				w.Errorf("at %d bytes a second it stood at %+v too early", test.rate, state)
			}
			w.expectBundle(takes*3/100, request)
			w.expectRanges("")
		})
	}
}

func TestCredentialStaysWithItsOrigin(t *testing.T) {
	for elsewhere, want := range map[string]string{
		"http://bundles.test/final":      "Bearer secret",
		"http://bundles.test:80/final":   "Bearer secret",
		"http://bundles.test:8080/final": "",
		"http://cdn.bundles.test/final":  "",
		"http://cdn.test/final":          "",
	} {
		inWorld(t, func(w *world) {
			w.options.Authorize = func(address *url.URL) http.Header {
				if httpclient.Origin(address) != "http://bundles.test" {
					return nil
				}
				return http.Header{"Authorization": {"Bearer secret"}}
			}
			w.restart()
			w.leave(partName(wanted), bundle[:half])
			w.serve(func(out http.ResponseWriter, request *http.Request) {
				if request.URL.Path == "/final" {
					serving(bundle)(out, request)
					return
				}
				http.Redirect(out, request, elsewhere, http.StatusFound)
			})
			w.expectBundle(0, requestFor(bundle, bundleURL+"?signature=secret"))
			w.expectRanges(secondHalf, secondHalf)
			if got := w.asked("Authorization"); !slices.Equal(got, []string{"Bearer secret", want}) || w.asked("Referer")[1] != "" {
				w.Errorf("on the way to %s the credentials were %q and the referrers %q", elsewhere, got, w.asked("Referer"))
			}
		})
	}
}

func TestProblemsQuoteNoSecretOfTheURL(t *testing.T) {
	for _, server := range []http.HandlerFunc{nil, http.NotFound, serving(otherBundle), serving(bundle[:half]), halfThen(breakOff)} {
		inWorld(t, func(w *world) {
			w.serve(server)
			problem := w.after(0, requestFor(bundle, "http://user:secret@bundles.test/update.raucb?signature=secret")).Problem
			if problem == nil || strings.Contains(problem.Text, "secret") || !strings.Contains(problem.Text, "bundles.test") {
				w.Errorf("the problem is %v", problem)
			}
		})
	}
}

func TestBundleIsNotAskedForCompressed(t *testing.T) {
	inWorld(t, func(w *world) {
		zeros := bytes.Repeat([]byte{0}, 1000)
		w.serve(serving(zeros))
		w.expectBundle(0, requestFor(zeros, bundleURL))
		if got := w.asked("Accept-Encoding"); !slices.Equal(got, []string{"identity"}) {
			w.Errorf("Accept-Encoding was %q", got)
		}
	})
}
