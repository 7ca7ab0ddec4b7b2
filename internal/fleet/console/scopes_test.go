package console_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"pawl/internal/fleet/console"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// pagesInScope has each address that is open to a token with a selector, and whether it is
// about one device or campaign. Any other must be refused, a new one too.
var pagesInScope = map[string]bool{
	"/{$}": false, "/needs": false, "/devices": false, "/devices.csv": false, "/devices/import": false, "/campaigns": false, "/campaigns/new": false, "/queue": false,
	"/bundles": false, "/history": false, "/history.csv": false, "/history/ran": false, "/history/ran.csv": false, "/audit": false, "/review/trust.json": false, "/devices/change": false,
	"/devices/show": true, "/devices/effects": true, "/devices/statements.zip": true, "/queue/question": true, "/campaigns/{campaign}": true, "/campaigns/{campaign}/devices.csv": true,
}

// otherwiseRefused has the actions whose form is about no device or campaign of the address.
// Any other action must be refused as forbidden, or as not found if its page is about one.
var otherwiseRefused = map[string]int{
	"/queue admit-uncontested": http.StatusConflict, "/queue release-all": http.StatusConflict,
	"/devices/import preview": http.StatusBadRequest, "/devices/import import": http.StatusBadRequest, "/devices/adopt preview": http.StatusForbidden,
	"/bundles upload": http.StatusBadRequest, "/bundles notes": http.StatusNotFound, "/campaigns/new create": http.StatusConflict,
	"/devices/change retire": http.StatusConflict, "/devices/change unretire": http.StatusConflict, "/devices/change label": http.StatusConflict,
}

type session struct {
	*testing.T
	url, secret string
}

func (s session) send(method, target string, form url.Values) (status int, body string) {
	s.Helper()
	request := fleettest.Get(http.NewRequestWithContext(s.Context(), method, s.url+target, strings.NewReader(form.Encode())))(s)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	request.AddCookie(&http.Cookie{Name: "pawl_session", Value: s.secret})
	response, err := http.DefaultTransport.RoundTrip(request)
	rigtest.Must(s, err)
	defer response.Body.Close()
	return response.StatusCode, string(fleettest.Get(io.ReadAll(response.Body))(s))
}

func addressOf(pattern, device, campaign string) string {
	path := strings.NewReplacer("{$}", "", "{campaign}", campaign).Replace(pattern)
	query := url.Values{"id": {device}, "question": {"effect"}, "key": {"fuse"}, "on": {"2100-01-01"}, "bundle": {"3.0"}, "name": {"next"}, "selector": {"all"}, "preview": {""}}
	return path + "?" + query.Encode()
}

func TestATokenWithASelectorLearnsAndChangesNothingElseByAnyPage(t *testing.T) {
	lab := fleettest.Start(t, "").NewLab()
	lab.AddPlant()
	s := session{t, lab.URL, fleettest.Get(lab.Sessions.SignIn(t.Context(), lab.Token, fleettest.Loopback))(t).Secret}
	_, overview := s.send(http.MethodGet, "/", nil)
	formToken := regexp.MustCompile(`name="(\w+)" value="([\w-]{43})"`).FindStringSubmatch(overview)
	bundle := fleettest.Get(lab.Bundles.Get(t.Context(), fleettest.Admin, "3.0"))(t)
	outside := lab.Outside()
	for pattern, actions := range console.Routes() {
		isAboutOne, isOpen := pagesInScope[pattern]
		want := map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[isOpen]
		if pattern == "/changes" || pattern == "/" {
			continue // One only says "changed", for as long as it is open, and the other that there is no such page.
		}
		if status, body := s.send(http.MethodGet, addressOf(pattern, "lab-2", "trial"), nil); status != want || strings.Contains(body, fleettest.Plant) {
			t.Errorf("%s: got %d, want %d and nothing of other devices:\n%s", pattern, status, want, body)
		}
		refused := http.StatusForbidden
		if isAboutOne {
			refused = http.StatusNotFound
			if status, _ := s.send(http.MethodGet, addressOf(pattern, "plant-1", "plant-release"), nil); status != refused {
				t.Errorf("%s of another's: got %d", pattern, status)
			}
		}
		for _, action := range actions {
			form := url.Values{
				formToken[1]: {formToken[2]}, "do": {action}, "subject": {"2"}, "failures": {"1"}, "fallback": {"2.0"}, "bundle": {"3.0"}, "reason": {"r"}, "recall": {"trial"},
				"labels": {"site=elsewhere"}, "count": {"5"}, "preview": {"0-0"}, "verdict": {"done"}, "name": {"n"}, "role": {"read"},
				"url": {"https://cdn.example.com/u"}, "sha256": {string(bundle.SHA256)}, "size": {fmt.Sprint(bundle.Size)},
			}
			status, _ := s.send(http.MethodPost, addressOf(pattern, "plant-1", "plant-release"), form)
			if want := cmp.Or(otherwiseRefused[pattern+" "+action], refused); status != want {
				t.Errorf("%s %s: got %d, want %d", pattern, action, status, want)
			}
		}
	}
	if now := lab.Outside(); now != outside {
		t.Errorf("the token has changed\n%s\nto\n%s", outside, now)
	}
}
