package console_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/browser"
	"pawl/test/fleettest"
)

func rolesAndSessions(v visit) {
	v.fleet.Puppets(1)
	v.fleet.Launch("2.0", fleet.Spec{})
	v.open("/tokens")
	v.Click("New token…")
	v.Fill("Name", "viewer")
	v.Follow("Create")
	secret := v.Text("#secret")
	same(v, "the cookies that scripts can read", browser.Eval[string](v.Tab, "document.cookie"), "")
	v.Click("admin")
	v.Follow("Sign out")
	v.open("/devices")
	v.See("h1", "Sign in")
	same(v, "signing in with a wrong token", v.signIn("pawl_wrong"), http.StatusUnauthorized)

	v.signIn(secret)
	same(v, "a reader at the tokens", v.open("/tokens"), http.StatusForbidden)
	same(v, "a reader at a campaign", v.open("/campaigns/release-2.0"), http.StatusOK)
	same(v, "a reader is offered a pause", v.Offers("Pause"), false)
	same(v, "a reader's pause", v.post(`{do: "pause", `+formToken+`}`), http.StatusForbidden)
	fleettest.Get(v.fleet.Tokens.Revoke(v.Context(), fleettest.Admin, "viewer"))(v)
	v.open("/devices")
	v.See("h1", "Sign in")

	v.signIn(fleettest.Get(v.fleet.Tokens.Create(v.Context(), fleettest.Admin, fleet.TokenRequest{Name: "leaver", Role: fleet.Operate}))(v).Secret)
	v.DisableScripts() // They would notice first.
	v.open("/campaigns/release-2.0")
	fleettest.Get(v.fleet.Tokens.Revoke(v.Context(), fleettest.Admin, "leaver"))(v)
	v.Follow("Pause")
	v.See("[role=status]", "nothing was done")
}

const formToken = `csrf: document.querySelector("[name=csrf]").value`

// post sends a form to the present page, past its buttons.
func (v visit) post(fields string) int {
	v.Helper()
	return browser.Eval[int](v.Tab, `(request => {
		request.open("POST", location.href, false);
		request.send(new URLSearchParams(`+fields+`));
		return request.status;
	})(new XMLHttpRequest())`)
}

func forgedForms(v visit) {
	v.fleet.Puppets(1)
	v.fleet.Launch("2.0", fleet.Spec{})
	page := v.fleet.URL + "/campaigns/release-2.0"
	v.Open(page)
	token := browser.Eval[string](v.Tab, "({"+formToken+"}).csrf")
	same(v, "a form without its token", v.post(`{do: "pause"}`), http.StatusForbidden)

	// Another port of the same host gets the cookie, so this is the hardest case.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method=post action=%q><input name=do value=pause><input name=csrf value=%q><button>Win</button></form>`, page, token)
	}))
	defer other.Close()
	v.Open(other.URL)
	same(v, "a form from another site", v.Follow("Win"), http.StatusForbidden)
	same(v, "the campaign after both", v.fleet.Show("release-2.0").State, rollout.Running)

	v.Open(page)
	v.post(`{do: "pause", ` + formToken + `}`)
	same(v, "the campaign after an honest form", v.fleet.Show("release-2.0").State, rollout.Paused)
}

func textStaysText(v visit) {
	const markup = `<i id=x>"'&amp;</i>`
	p := v.fleet.Puppet(markup, map[string]string{"site": markup})
	v.fleet.Launch("2.0", fleet.Spec{})
	p.Agent, p.Status.Observed.Version = markup, markup
	p.Sync().Reach(protocol.Failed, markup).Note(reason.Deferred, reason.NotReady.Because("%s", markup))
	p.Doubt("calibrate").Sync()
	for _, path := range []string{"/", "/devices", "/devices/show?id=" + url.QueryEscape(markup), "/campaigns/release-2.0", "/queue", "/history", "/devices/change"} {
		v.open(path)
		v.See("main", markup)
		same(v, "elements that the device put into "+path, browser.Eval[int](v.Tab, `document.querySelectorAll("#x").length`), 0)
	}
}
