package signin_test

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/oauth2-proxy/mockoidc"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/identity"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/test/browser"
	"pawl/test/fleettest"
)

func TestAPersonSignsInWithChromium(t *testing.T) {
	s := newSite(t)
	tab, ada := browser.Start(t).NewTab(t), user("ada", "admins")
	button := "Continue with " + s.provider.Server.Addr

	s.provider.QueueUser(user("guest", "sales"))
	tab.Open(s.URL + "/audit")
	tab.Follow(button)
	tab.See("[role=alert]", "example.com is in no group that has a role")

	s.provider.QueueUser(ada)
	tab.Follow(button)
	tab.See("main", "session.start", "person/ada@example.com", "id-of-ada")

	s.atProvider(func() { ada.Groups = nil })
	s.pass(identity.WordLasts)
	tab.Reload()
	tab.See("h1", "Sign in to Pawl")

	s.atProvider(func() { s.isDown = true })
	s.pass(2 * time.Hour)
	tab.Open(s.URL + "/sign-in/oidc?next=/tokens")
	tab.See("[role=alert]", "gives no usable answer")
	tab.Fill("Operator token", s.AdminToken)
	tab.Follow("Sign in")
	tab.See("h1", "Tokens")
}

func TestOnlyTheBrowserThatStartedASignInFinishesIt(t *testing.T) {
	s := newSite(t)
	own, other := s.newVisitor(), s.newVisitor()
	asked := fleettest.Get(url.Parse(own.get(s.URL + "/sign-in/oidc")))(t).Query()
	if asked.Get("code_challenge_method") != "S256" || asked.Get("scope") != "openid email profile groups" || asked.Get("state") == asked.Get("nonce") {
		t.Errorf("the provider is asked for %v", asked)
	}
	back := own.authorize(user("ada", "admins"))
	s.says(other.get(back), "not the last one that this browser started")

	// With its own state and another's code, it lacks the verifier.
	mixed := fleettest.Get(url.Parse(other.authorize(user("eve"))))(t)
	query := mixed.Query()
	query.Set("code", fleettest.Get(url.Parse(back))(t).Query().Get("code"))
	mixed.RawQuery = query.Encode()
	s.says(other.get(mixed.String()), "invalid_grant")

	s.says(other.get(other.authorize(user("ada", "admins"))+"&error=access_denied"), "did not sign you in: access_denied")
	s.atProvider(func() { s.tamper = func(r *http.Request) { r.Form.Set("nonce", "of another sign-in") } })
	s.says(other.get(other.authorize(user("ada", "admins"))), "no ID token for this sign-in")
	other.hasRole("")
}

// altered is a person whose ID tokens are not as they should be.
type altered struct {
	*mockoidc.MockUser
	alter func(*mockoidc.IDTokenClaims)
	// thin leaves all but the subject to the userinfo endpoint.
	thin bool
}

func (a altered) Claims(scopes []string, claims *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	if a.thin {
		return claims, nil
	}
	a.alter(claims)
	return a.MockUser.Claims(scopes, claims)
}

func TestAnIDTokenMustBeFreshAndForThisFleet(t *testing.T) {
	s := newSite(t)
	for words, alter := range map[string]func(*mockoidc.IDTokenClaims){
		"another client":     func(c *mockoidc.IDTokenClaims) { c.Audience = jwt.ClaimStrings{"wiki"} },
		"token expired":      func(c *mockoidc.IDTokenClaims) { c.ExpiresAt = jwt.NewNumericDate(time.Now().Add(-time.Minute)) },
		"different provider": func(c *mockoidc.IDTokenClaims) { c.Issuer += "/other" },
	} {
		v := s.newVisitor()
		s.says(v.get(v.authorize(altered{MockUser: user("ada", "admins"), alter: alter})), words)
		v.hasRole("")
	}
	s.changeKey()
	s.signIn(user("ada", "admins")).hasRole(fleet.Admin)
}

func TestAccessFollowsTheGroups(t *testing.T) {
	s := newSite(t)
	ada, ben, cy := user("ada", "everyone", "lab", "release"), user("ben", "lab", "everyone"), user("cy", "release")
	first, second, third := s.signIn(ada), s.signIn(altered{MockUser: ben, thin: true}), s.signIn(cy)
	if wide, narrow := first.operator(), second.operator(); wide.Selector != "" || narrow.Selector != "site=lab" || wide.Person == narrow.Person {
		t.Errorf("the operators are %+v and %+v", wide, narrow)
	}
	before := first.operator()

	s.atProvider(func() { ada.Groups, ben.Groups = []string{"everyone"}, nil })
	s.pass(identity.WordLasts)
	if got := fleettest.Refusal(s.Devices.List(t.Context(), before, fleet.DeviceQuery{})); got != reason.Unauthenticated {
		t.Errorf("a request that began earlier: %s", got)
	}
	first.hasRole(fleet.Read)
	second.hasRole("")
	third.hasRole(fleet.Operate)
	s.says(s.audited("session.change"), "person/ada@example.com now with the role read")
	s.says(s.audited("session.end"), "person/ben@example.com", "no group")

	// The provider forgets everybody, as it would one whose account is closed.
	s.atProvider(func() { clear(s.provider.SessionStore.Store) })
	s.pass(identity.WordLasts)
	third.hasRole("")
	s.says(s.audited("session.end"), "invalid_grant")
}

func TestAProviderThatRepeatsItsIDTokenHidesNoLostGroup(t *testing.T) {
	s := newSite(t)
	s.atProvider(func() { s.provider.AccessTTL = time.Hour })
	signedInAt, ada := jwt.NewNumericDate(time.Now()), user("ada", "admins")
	v := s.signIn(repeating{ada, user("ada", "admins"), signedInAt})
	s.atProvider(func() { ada.Groups = nil })
	s.pass(identity.WordLasts)
	v.hasRole("")
}

type repeating struct {
	*mockoidc.MockUser
	first *mockoidc.MockUser
	at    *jwt.NumericDate
}

func (r repeating) Claims(scopes []string, claims *mockoidc.IDTokenClaims) (jwt.Claims, error) {
	claims.IssuedAt = r.at
	return r.first.Claims(scopes, claims)
}

// onRead acts when an upload has come this far.
type onRead func()

func (do onRead) Read([]byte) (int, error) {
	do()
	return 0, io.EOF
}

func TestAnUploadMayTakeLongerThanTheProvidersWordLasts(t *testing.T) {
	s := newSite(t)
	ada := user("ada", "release")
	v := s.signIn(ada)
	upload := func(by fleet.Operator, takes time.Duration, want reason.Code) {
		t.Helper()
		content := io.MultiReader(bytes.NewReader(fleettest.BundleFile("gateway", "2.0")), onRead(func() { s.pass(takes) }))
		if got := fleettest.Refusal(s.Bundles.Upload(t.Context(), by, fleet.BundleInfo{}, content)); got != want {
			t.Errorf("%s after %s: %s", by.Name, takes, got)
		}
	}
	upload(s.operator(s.token(nil)), 30*time.Minute, fleettest.Accepted)
	upload(s.operator(s.token(nil)), 2*time.Hour, reason.Unauthenticated)
	upload(v.operator(), 30*time.Minute, fleettest.Accepted)
	s.atProvider(func() { ada.Groups = nil })
	upload(v.operator(), 30*time.Minute, reason.Unauthenticated)
}

func TestTokensWorkWhileTheProviderIsDown(t *testing.T) {
	s := newProvider(t)
	s.atProvider(func() { s.isDown = true })
	s.Fleet = s.serve(datadir.Options{})
	s.expect(s.AdminToken, "GET me", "", http.StatusOK, "admin")
	s.expect(s.token(nil), "GET me", "", http.StatusFailedDependency, "provider-failed")

	s.atProvider(func() { s.isDown = false })
	v := s.signIn(user("ada", "admins"))
	s.atProvider(func() { s.isDown = true })
	s.pass(identity.WordLasts - 30*time.Second)
	v.hasRole(fleet.Admin)
	s.pass(time.Minute)
	v.hasRole("")
	s.expect(s.AdminToken, "GET me", "", http.StatusOK, "admin")
	s.expect(s.token(nil), "GET me", "", http.StatusOK, "pipeline/firmware")
	s.pass(time.Hour)
	s.expect(s.token(nil), "GET me", "", http.StatusFailedDependency, "provider-failed")

	s.atProvider(func() { s.isDown = false })
	v.hasRole(fleet.Admin)
	if got := fleettest.Refusal(s.Tokens.Revoke(t.Context(), v.operator(), "admin")); got != reason.WrongState {
		t.Errorf("revoking the last way in: %s", got)
	}
}

func TestReplicasShareASignInAndAskOnlyOnce(t *testing.T) {
	s := newProvider(t)
	data := datadir.Options{Database: fleettest.Postgres(t)}
	s.Fleet = s.serve(data)
	other, v := s.serve(data), s.newVisitor()
	// The provider compares no redirect URI, so the second replica needs no proxy before it.
	if next := v.get(strings.Replace(v.authorize(user("ada", "release")), s.URL, other.URL, 1)); next != "/devices" {
		t.Fatalf("the sign-in led to: %s", next)
	}
	s.pass(time.Hour)
	var requests sync.WaitGroup
	for i := range 10 {
		requests.Go(func() {
			if role := v.role(s.replicas[i%2]); role != fleet.Operate {
				t.Errorf("the role is %q", role)
			}
		})
	}
	requests.Wait()
	s.atProvider(func() {
		if s.refreshes != 1 {
			t.Errorf("the provider was asked %d times", s.refreshes)
		}
	})
	if err := other.Sessions.SignOut(t.Context(), v.session()); err != nil {
		t.Fatal(err)
	}
	v.hasRole("")
}

func TestNamesAreInTheHistoryAndPassForNobodyElse(t *testing.T) {
	s := newSite(t)
	for name, want := range map[string]string{
		"admin": "person/admin", "server": "person/server", "pipeline/firmware": "person/pipeline/firmware", "zoë@example.com": "person/zoë@example.com",
		"": `person/subject "7"`, "ada\u202e": `person/subject "7"`, "ada\nserver": `person/subject "7"`, `subject "8"`: `person/subject "7"`,
	} {
		if got := s.signIn(&mockoidc.MockUser{Subject: "7", Email: name, Groups: []string{"everyone"}}).operator().Name; got != want {
			t.Errorf("%q is called %q", name, got)
		}
	}
	s.expect(s.AdminToken, "POST tokens", `{"name":"person/ada@example.com","role":"read"}`, http.StatusBadRequest, "slash")

	device, ada := s.Puppet("gw-1", nil), s.signIn(user("ada", "release")).operator()
	s.Upload("2.0")
	fleettest.Get(s.Campaigns.Create(t.Context(), ada, fleet.Spec{Name: "two", Bundle: "2.0", Selector: "all"}))(t)
	s.Settle()
	device.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	if rows := fleettest.Get(s.History.List(t.Context(), ada, fleet.HistoryQuery{}))(t).Items; len(rows) != 1 || rows[0].StartedBy != "person/ada@example.com" {
		t.Errorf("the history is %+v", rows)
	}
	s.says(s.audited("campaign.create"), "person/ada@example.com")
}

func TestAPersonEndsTheFreezeAfterARestore(t *testing.T) {
	s := newSite(t)
	lost, backup, into := s.Fleet, t.TempDir(), datadir.Options{Data: t.TempDir()}
	earlier := s.signIn(user("ada", "admins"))
	s.Upload("2.0")
	fleettest.Get(datadir.Backup(t.Context(), lost.Options.Options, backup))(t)
	fleettest.Get(datadir.Restore(t.Context(), backup, into, false))(t)
	s.Fleet = s.serve(into)
	earlier.hasRole("")

	const campaign = `{"name":"two","bundle":"2.0","selector":"all"}`
	s.expect(s.token(nil), "POST campaigns", campaign, http.StatusConflict, "fleet-frozen")
	ada := s.signIn(user("ada", "admins")).operator()
	draft := fleettest.Get(s.Authority.DraftHandover(t.Context(), ada, fleet.DraftRequest{}))(t)
	fleettest.Get(s.Authority.CompleteHandover(t.Context(), ada, fleettest.SignHandovers(t, draft, lost.Root)))(t)
	s.expect(s.token(nil), "POST campaigns", campaign, http.StatusOK, "pipeline/firmware")
	s.expect(lost.AdminToken, "GET me", "", http.StatusUnauthorized, "suspended")
	fleettest.Get(s.Tokens.Keep(t.Context(), ada, "admin"))(t)
	s.expect(lost.AdminToken, "GET me", "", http.StatusOK, "admin")
}
