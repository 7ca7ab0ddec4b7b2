package effects_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"sync"
	"testing"
	"time"

	"pawl/test/rig"
	"pawl/test/rig/rigtest"
)

// counter is a service that acts on every POST, and can have something stand in its way.
type counter struct {
	url string

	mu   sync.Mutex
	keys []string
	// front answers in the service's place, unless it returns false.
	front front
	// postStatus is the service's reply once it has acted.
	postStatus int
}

type front func(http.ResponseWriter, *http.Request) bool

func newCounter(t *testing.T, postStatus int) *counter {
	c := &counter{postStatus: postStatus}
	server := httptest.NewServer(c)
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *counter) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.front != nil && c.front(w, r):
	case r.Method == http.MethodPost:
		c.keys = append(c.keys, strings.Trim(r.Header.Get("Idempotency-Key"), `"`))
		w.WriteHeader(c.postStatus)
	case len(c.keys) > 0 && path.Base(r.URL.Path) == c.keys[0]:
		fmt.Fprint(w, "receipt of e")
	default:
		http.NotFound(w, r)
	}
}

func (c *counter) put(inFront front) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.front = inFront
}

func (c *counter) actedOnce(t *testing.T) {
	t.Helper()
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.keys) != 1 {
		t.Fatalf("the service acted %d times, want once", len(c.keys))
	}
}

func queried(url string) string {
	return entry("e", "", "device") + fmt.Sprintf("settle = '10ms'\nhttp.url = '%s/events'\nhttp.query_url = '%[1]s/events/${PAWL_EFFECT_KEY}'", url)
}

func keyed(url string) string {
	return entry("e", "", "device") + fmt.Sprintf("keyed = true\nkey_lifetime = 'forever'\nhttp.url = '%s/events'", url)
}

func always(status int, body string) front {
	return func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Location", "/login")
		w.WriteHeader(status)
		fmt.Fprint(w, body)
		return true
	}
}

func refusesParameters(w http.ResponseWriter, r *http.Request) bool {
	return r.URL.RawQuery != "" && always(http.StatusBadRequest, "")(w, r)
}

// afterAct lets requests through until the service has acted.
func (c *counter) afterAct(then front) front {
	return func(w http.ResponseWriter, r *http.Request) bool { return len(c.keys) > 0 && then(w, r) }
}

var impostors = map[string]front{
	"a sign-in page": always(http.StatusOK, `<!DOCTYPE html><form><input type="password"></form>`),
	"a welcome page": always(http.StatusOK, `<html><a href="/accept">Accept the terms</a></html>`),
	"a redirect":     always(http.StatusFound, ""),
	"no such route":  always(http.StatusNotFound, "404 page not found"),
	"status ok":      always(http.StatusOK, `{"status":"ok"}`),
}

func TestACached404IsNoProof(t *testing.T) {
	for name, inFront := range map[string]front{"a usual service": nil, "one that refuses parameters": refusesParameters} {
		t.Run(name, func(t *testing.T) {
			d, service := provisioned(t, rig.Options{}), newCounter(t, http.StatusGatewayTimeout)
			service.put(inFront)
			d.installs(build(t, queried(d.behindNginx(t, service.url, ""))))
			service.actedOnce(t)
			d.lists(done("e"))
		})
	}
}

func TestACacheThatIgnoresParametersAndSaysSo(t *testing.T) {
	d, service := provisioned(t, rig.Options{}), newCounter(t, http.StatusGatewayTimeout)
	proxy := d.behindNginx(t, service.url, "proxy_cache_key $uri; add_header X-Cache-Status $upstream_cache_status always;")
	d.refuses(build(t, queried(proxy)), "code 13")
	service.actedOnce(t)
}

// The stored query is asked through the cache that the hook has primed.
func TestReconcileBelievesOnlyTheService(t *testing.T) {
	d, service := provisioned(t, rig.Options{}), newCounter(t, http.StatusGatewayTimeout)
	service.put(service.afterAct(impostors["status ok"]))
	d.refuses(build(t, queried(d.behindNginx(t, service.url, ""))), "code 13")
	for _, inFront := range []front{impostors["a welcome page"], always(http.StatusUnauthorized, ""), always(http.StatusNotFound, "<html>No route</html>")} {
		service.put(inFront)
		if output, err := d.tryPawl("effect", "reconcile"); !strings.Contains(string(output), "got no answer") {
			t.Fatalf("%v: %s", err, output)
		}
	}
	service.put(nil)
	d.pawl("effect", "reconcile")
	d.lists(done("e"))
	service.actedOnce(t)
}

func TestAnImpostorAnswersEveryURL(t *testing.T) {
	for name, impostor := range impostors {
		t.Run(name, func(t *testing.T) {
			d, service := provisioned(t, rig.Options{}), newCounter(t, http.StatusCreated)
			// The proxy keeps the impostor's 200s after it has gone.
			bundle := build(t, queried(d.behindNginx(t, service.url, "")))
			service.put(impostor)
			d.refuses(bundle, "code 12")
			d.lists(owed("e"))
			service.put(nil)
			d.installs(bundle)
			service.actedOnce(t)
		})
	}
}

func TestAWrongQueryURLSendsNothingTwice(t *testing.T) {
	d, service := provisioned(t, rig.Options{}), newCounter(t, http.StatusCreated)
	bundle := build(t, strings.Replace(queried(service.url), "${PAWL_EFFECT_KEY}", "${PAWL_EFFECT_KEY}/wrong", 1))
	d.refuses(bundle, "code 13")
	d.refuses(bundle, "code 13")
	service.actedOnce(t)
}

func TestAPortalAnswersTheDispatch(t *testing.T) {
	for name, c := range map[string]struct {
		plan   func(string) string
		portal string
	}{"keyed": {keyed, "a welcome page"}, "keyed, sign-in": {keyed, "a sign-in page"}, "after the query": {queried, "status ok"}} {
		t.Run(name, func(t *testing.T) {
			d, service := provisioned(t, rig.Options{}), newCounter(t, http.StatusCreated)
			bundle, closed := build(t, c.plan(service.url)), false
			service.put(func(w http.ResponseWriter, r *http.Request) bool {
				closed = closed || r.Method == http.MethodPost
				return closed && impostors[c.portal](w, r)
			})
			d.refuses(bundle, "code 13")
			service.put(nil)
			d.installs(bundle)
			service.actedOnce(t)
		})
	}
}

func TestRetryAfter(t *testing.T) {
	const pause = time.Second
	// The service's clock and the device's are years apart.
	serviceTime := time.Date(2001, 1, 1, 0, 0, 0, 0, time.UTC)
	for name, c := range map[string]struct {
		status     int
		retryAfter string
	}{
		"seconds":  {http.StatusConflict, "1"},
		"a date":   {http.StatusConflict, serviceTime.Add(pause).Format(http.TimeFormat)},
		"not done": {http.StatusTooManyRequests, "1"},
	} {
		t.Run(name, func(t *testing.T) {
			d, service := provisioned(t, rig.Options{}), newCounter(t, http.StatusCreated)
			var first time.Time
			service.put(func(w http.ResponseWriter, r *http.Request) bool {
				if !first.IsZero() {
					if waited := time.Since(first); waited < pause {
						t.Errorf("the next dispatch came after %v", waited)
					}
					return false
				}
				first = time.Now()
				w.Header().Set("Date", serviceTime.Format(http.TimeFormat))
				w.Header().Set("Retry-After", c.retryAfter)
				return always(c.status, "")(w, r)
			})
			d.installs(build(t, keyed(service.url)+"\nnot_done = [429]"))
			service.actedOnce(t)
		})
	}
}

func TestALongRetryAfterEndsTheCall(t *testing.T) {
	d, service := provisioned(t, rig.Options{}), newCounter(t, http.StatusServiceUnavailable)
	service.put(func(w http.ResponseWriter, _ *http.Request) bool {
		w.Header().Set("Retry-After", "3600")
		return false
	})
	d.refuses(build(t, keyed(service.url)), "code 13")
	service.actedOnce(t)
}

func TestOutputOfInstallCheckReachesTheJournal(t *testing.T) {
	d := newDevice(t, rig.Options{})
	const check = "[[effect]]\nname = 'c'\nclass = 'check'\non = 'install-check'\n" +
		"run = ['sh', '-c', 'echo said $0; echo warned $0 >&2; echo last words >&2; exit $0', '%d']"
	d.installs(build(t, fmt.Sprintf(check, 0)))
	d.refuses(build(t, fmt.Sprintf(check, 1)), "last words")
	for _, line := range []string{"said 0", "warned 0", "said 1", "warned 1"} {
		rigtest.Eventually(t, line, func() bool { return strings.Contains(d.Log(), line) })
	}
}
