package runner_test

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"pawl/internal/device/effect"
	"pawl/internal/device/hook/runner"
)

const key = "36da2de92c620679b37f571a2750c779ef1777d9c5dcb7b7650ba6103773c92c"

func query(t *testing.T, url string) effect.Answer {
	call := post(t, url)
	call.Purpose, call.Key, call.Device = runner.Query, key, "gw 1"
	return send(t, call)
}

// Each of these answers 200 if it has acted and 404 only if it has not, which is all
// that a service is asked to do.
func TestServicesThatKnowNothingOfCaches(t *testing.T) {
	rawMatch := func(r *http.Request, uri string) bool { return r.RequestURI == uri }
	pathMatch := func(r *http.Request, uri string) bool {
		asked, _ := url.Parse(uri)
		return r.URL.Path == asked.Path && r.FormValue("id") == asked.Query().Get("id")
	}
	for name, c := range map[string]struct {
		matches func(*http.Request, string) bool
		// others is the status of a request that does not match, and receipt the body of one that does.
		others  int
		receipt string
	}{
		"usual":                       {pathMatch, http.StatusNotFound, `{"status":"ok"}`},
		"with a page for a receipt":   {pathMatch, http.StatusNotFound, "<html>Done</html>"},
		"that shows only own keys":    {pathMatch, http.StatusForbidden, "ok"},
		"that compares the raw URL":   {rawMatch, http.StatusNotFound, "ok"},
		"that rejects all other URLs": {rawMatch, http.StatusBadRequest, "ok"},
	} {
		for _, uri := range []string{"/events/" + key, "/events?id=" + key, "/devices/gw%201/registered", "/registered?id=gw%201", "/registered"} {
			for status, want := range map[int]effect.Outcome{http.StatusOK: effect.OutcomeDone, http.StatusNotFound: effect.OutcomeAbsent} {
				s := serve(t, func(w http.ResponseWriter, r *http.Request) {
					if !c.matches(r, uri) {
						w.WriteHeader(c.others)
						return
					}
					w.WriteHeader(status)
					fmt.Fprint(w, c.receipt)
				})
				if got := query(t, s.URL+uri); got.Outcome != want {
					t.Errorf("a service %s, at %s: got %+v, want %s", name, uri, got, want)
				}
			}
		}
	}
}

func TestARouteThatSaysDoneOfAnythingIsUnknown(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) { fmt.Fprintf(w, `{"status":"ok","path":%q}`, r.URL) })
	for _, uri := range []string{"/events/" + key, "/health?id=" + key, "/devices/gw%201/registered", "/registered", "/", ""} {
		if got := query(t, s.URL+uri); got.Outcome != effect.OutcomeUnknown {
			t.Errorf("%s: got %+v", uri, got)
		}
	}
}

func TestAWebSiteBesideTheServiceIsNoImpostor(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/registered" {
			fmt.Fprint(w, "<html>Welcome</html>")
		}
	})
	if got := query(t, s.URL+"/registered"); got.Outcome != effect.OutcomeDone {
		t.Errorf("got %+v", got)
	}
}

func TestAServiceMayAnswerADispatchWithAPage(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/order" {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, "<html>Thank you</html>")
	})
	if got := send(t, post(t, s.URL+"/order")); got.Outcome != effect.OutcomeDone {
		t.Errorf("got %+v", got)
	}
}

func TestAReplyThatSaysItIsCachedIsUnknown(t *testing.T) {
	for header, want := range map[[2]string]effect.Outcome{
		{"Age", "0"}: effect.OutcomeAbsent, {"X-Cache", "Miss from cloudfront"}: effect.OutcomeAbsent,
		{"Cache-Status", "edge; fwd=stale"}: effect.OutcomeAbsent,
		{"Age", "7"}:                        effect.OutcomeUnknown, {"X-Cache", "TCP_HIT"}: effect.OutcomeUnknown, {"Cache-Status", "edge; hit"}: effect.OutcomeUnknown,
	} {
		s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set(header[0], header[1])
			w.WriteHeader(http.StatusNotFound)
		})
		if got := query(t, s.URL+"/"+key); got.Outcome != want {
			t.Errorf("%s: got %+v, want %s", header, got, want)
		}
	}
}
