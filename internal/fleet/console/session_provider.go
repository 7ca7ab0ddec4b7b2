package console

import (
	"cmp"
	"crypto/rand"
	"net/http"
	"net/url"
	"strings"
	"time"

	"pawl/internal/fleet/identity"
	"pawl/internal/wire/reason"
)

const (
	providerPath = "/sign-in/oidc"
	// callbackPath is what the provider must know as the client's redirect URI.
	callbackPath = providerPath + "/callback"
	// flowCookie has a sign-in's secret, and the page that it leads to.
	flowCookie   = "pawl_sign_in"
	flowLifetime = 15 * time.Minute
	// maxNextBytes keeps that inside what a cookie can hold.
	maxNextBytes = 3000
)

func (c *console) addProvider(mux *http.ServeMux) {
	mux.Handle("GET "+providerPath, c.anyone(startAtProvider))
	mux.Handle("GET "+callbackPath, c.anyone(finishAtProvider))
}

func (v *visit) flow(secret string) identity.Flow {
	return identity.Flow{Secret: secret, RedirectURL: v.public.String() + callbackPath}
}

// startAtProvider answers a link, since the content policy lets no form lead to another site.
func startAtProvider(v *visit) error {
	secret, next := rand.Text(), url.QueryEscape(v.query.Get("next"))
	target, err := v.fleet.Sessions.StartAtProvider(v.flow(secret))
	if err != nil {
		v.refuse(err)
		return showSignIn(v)
	}
	if len(next) > maxNextBytes {
		next = ""
	}
	v.setCookie(flowCookie, secret+"."+next, flowLifetime)
	http.Redirect(v.w, v.r, target, http.StatusSeeOther)
	return nil
}

func finishAtProvider(v *visit) error {
	secret, escaped, _ := strings.Cut(v.cookie(flowCookie), ".")
	next, _ := url.QueryUnescape(escaped) // Without one, the overview follows.
	flow, answer := v.flow(secret), v.query
	v.query = url.Values{"next": {next}}
	if !flow.Owns(answer.Get("state")) {
		v.refuse(reason.Unauthenticated.Because("this sign-in was not the last one that this browser started, or it took too long").
			Then("sign in again, at %s", v.public))
		return showSignIn(v)
	}
	v.setCookie(flowCookie, "", -time.Second)
	if answer.Has("error") {
		v.refuse(reason.Unauthenticated.Because("the provider did not sign you in: %s", reason.Clip(cmp.Or(answer.Get("error_description"), answer.Get("error")), 200)).
			Then("try again, or use a token"))
		return showSignIn(v)
	}
	return v.enter(v.fleet.Sessions.FinishAtProvider(v.ctx, flow, answer.Get("code"), v.from()))
}
