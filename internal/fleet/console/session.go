package console

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"pawl/internal/fleet/service"
	"pawl/internal/wire/reason"
)

const (
	sessionCookie = "pawl_session"
	noticeCookie  = "pawl_notice"
	// tokenCookie carries a new token's secret to the page that shows it, so that loading that again sends no form.
	tokenCookie = "pawl_new_token"
	// webhookCookie does the same for a webhook's.
	webhookCookie = "pawl_new_webhook"
	// unsent marks a way to the sign-in page on which a form was lost.
	unsent = "unsent"
	// maxNoticeBytes keeps a notice well inside what a cookie can hold.
	maxNoticeBytes = 1024
)

// signedIn serves a handler to operators, and sends everyone else to sign in.
func (c *console) signedIn(handle func(*visit) error) http.Handler {
	return c.anyone(func(v *visit) (err error) {
		v.secret = v.cookie(sessionCookie)
		if v.by, err = v.fleet.Sessions.Operator(v.ctx, v.secret); reason.Is(err, reason.Unauthenticated) {
			signIn := address("/sign-in", "next", v.r.URL.RequestURI())
			if v.r.Method == http.MethodPost {
				signIn += "&" + unsent
			}
			v.redirect(signIn)
			return nil
		} else if err != nil {
			return err
		}
		return handle(v)
	})
}

type signInView struct {
	Unsent bool
	// Provider is the host at which people sign in, or empty. AtProvider and WithToken are the two ways in.
	Provider, AtProvider, WithToken string
}

func (signInView) Title() string { return "Sign in" }

func showSignIn(v *visit) error {
	next := v.query.Get("next")
	provider, _ := url.Parse(v.fleet.Sessions.Provider()) // The server has checked it.
	return v.render("sign_in", signInView{v.query.Has(unsent), provider.Host, address(providerPath, "next", next), address("/sign-in", "next", next)})
}

func signIn(v *visit) error {
	if err := v.readFields(); err != nil {
		return err
	}
	return v.enter(v.fleet.Sessions.SignIn(v.ctx, v.field("token"), v.from()))
}

func (v *visit) from() netip.Addr {
	from, _ := netip.ParseAddrPort(v.r.RemoteAddr) // Callers with no address share one limit.
	return from.Addr()
}

// enter ends a sign-in of either kind.
func (v *visit) enter(session service.Session, err error) error {
	if err != nil {
		v.refuse(err)
		return showSignIn(v)
	}
	v.setCookie(sessionCookie, session.Secret, time.Until(session.ExpiresAt))
	v.redirect(v.query.Get("next"))
	return nil
}

// signOut also serves a session that has already ended.
func signOut(v *visit) error {
	v.secret = v.cookie(sessionCookie)
	if err := v.readForm(); err != nil {
		return err
	}
	if err := v.fleet.Sessions.SignOut(v.ctx, v.secret); err != nil {
		return err
	}
	v.setCookie(sessionCookie, "", -time.Second)
	v.redirect("/sign-in")
	return nil
}

// vouch derives a value that only this session's holder can know.
func (v *visit) vouch(purpose string) string {
	mac := hmac.New(sha256.New, []byte(v.secret))
	mac.Write([]byte(purpose))
	return base64.RawURLEncoding.EncodeToString(mac.Sum(nil))
}

func (v *visit) formToken() string { return v.vouch("form") }

func (v *visit) leaveNotice(notice string) {
	v.leave(noticeCookie, reason.Clip(notice, maxNoticeBytes), time.Minute)
}

func (v *visit) takeNotice() string { return v.take(noticeCookie) }

// leave carries a text over a redirect. It is signed, since any service on the same host can set a cookie.
// With a life of zero, a browser does not save it beyond its session.
func (v *visit) leave(cookie, text string, life time.Duration) {
	v.setCookie(cookie, v.vouch(cookie+" "+text)+"."+url.QueryEscape(text), life)
}

// take reads such a text once.
func (v *visit) take(cookie string) string {
	signature, escaped, found := strings.Cut(v.cookie(cookie), ".")
	// A live update of another tab must not use it up.
	if !found || v.isLiveUpdate() {
		return ""
	}
	v.setCookie(cookie, "", -time.Second)
	text, err := url.QueryUnescape(escaped)
	if err != nil || v.secret == "" || !hmac.Equal([]byte(signature), []byte(v.vouch(cookie+" "+text))) {
		return ""
	}
	return text
}

func (v *visit) cookie(name string) string {
	if cookie, err := v.r.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

func (v *visit) setCookie(name, value string, life time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, Path: "/", MaxAge: int(life.Seconds()),
		HttpOnly: true, Secure: v.public.Scheme == "https", SameSite: http.SameSiteLaxMode,
	})
}
