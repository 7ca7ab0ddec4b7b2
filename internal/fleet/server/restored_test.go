package server_test

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/server"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestTheConsoleAndTheAPIKeepRestoredTokens(t *testing.T) {
	t.Parallel()
	lost, backup, into := fleettest.Start(t, ""), t.TempDir(), datadir.Options{Data: t.TempDir()}
	pipeline := lost.Token("pipeline", fleet.Operate)
	lost.Upload("2.0")
	fleettest.Get(datadir.Backup(t.Context(), lost.Options.Options, backup))(t)
	fleettest.Get(datadir.Restore(t.Context(), backup, into, false))(t)
	f := fleettest.StartWith(t, server.Options{Options: into})
	f.Root = lost.Root

	browser := &http.Client{Jar: fleettest.Get(cookiejar.New(nil))(t)}
	post := func(path string, form url.Values, want string) string {
		request := fleettest.Get(http.NewRequestWithContext(t.Context(), http.MethodPost, f.URL+path, strings.NewReader(form.Encode())))(t)
		request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		response, err := browser.Do(request)
		rigtest.Must(t, err)
		defer response.Body.Close()
		page := string(fleettest.Get(io.ReadAll(response.Body))(t))
		if !strings.Contains(page, want) {
			t.Fatalf("%s does not say %q: %s", path, want, page)
		}
		return page
	}
	review := post("/sign-in?next=/review", url.Values{"token": {lost.AdminToken}}, "revocations of tokens and devices")
	formToken := regexp.MustCompile(`type="hidden" name="(\w+)" value="([\w-]{43})"`).FindStringSubmatch(review)
	keep := url.Values{formToken[1]: {formToken[2]}, "do": {"keep"}, "subject": {"factory"}}
	post("/tokens", keep, "may only review and hand over")
	expect(t, f.URL, "GET /api/v1/bundles/2.0/content", pipeline, http.StatusConflict, "from before the restore")

	f.HandOver()
	post("/tokens", keep, "The token factory works again.")
	expect(t, f.URL, "GET /api/v1/overview", pipeline, http.StatusUnauthorized, "pawl-fleet token keep pipeline")
	fleettest.Get(operatorClient(t, f.URL, lost.AdminToken).KeepToken(t.Context(), "pipeline"))(t)
	expect(t, f.URL, "GET /api/v1/overview", pipeline, http.StatusOK, "acme")
}
