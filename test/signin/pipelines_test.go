package signin_test

import (
	"encoding/base64"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"

	"pawl/internal/fleet/identity"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
)

func TestAPipelineIsAdmittedByItsClaims(t *testing.T) {
	s := newSite(t)
	s.expect(s.token(nil), "GET me", "", http.StatusOK, `"pipeline/firmware"`)
	s.expect(s.token(jwt.MapClaims{"repository_id": 4711, "aud": []string{"other", "https://fleet.example.com"}}), "GET me", "", http.StatusOK, `"operate"`)
	s.expect(s.token(nil), "GET tokens", "", http.StatusForbidden, "pipeline/firmware")
	for _, c := range []struct {
		changes jwt.MapClaims
		words   string
	}{
		{jwt.MapClaims{"repository_id": "47110"}, "no rule admits"},
		{jwt.MapClaims{"repository_id": nil}, "no rule admits"},
		{jwt.MapClaims{"ref": "refs/heads/main"}, "no rule admits"},
		{jwt.MapClaims{"groups": []string{"admins"}, "ref": ""}, "no rule admits"},
		{jwt.MapClaims{"aud": "https://github.com/acme"}, "not this fleet's"},
		{jwt.MapClaims{"exp": time.Now().Add(-time.Second).Unix()}, "expired"},
		{jwt.MapClaims{"exp": nil}, "OIDC token"},
		{jwt.MapClaims{"nbf": time.Now().Add(time.Hour).Unix()}, "not before"},
		{jwt.MapClaims{"iss": s.provider.Issuer() + "/other"}, "takes no OIDC token from"},
	} {
		s.expect(s.token(c.changes), "GET me", "", http.StatusUnauthorized, c.words)
	}
	good, stranger := strings.Split(s.token(nil), "."), strings.Split(s.token(jwt.MapClaims{"repository_id": "1"}), ".")
	s.expect(good[0]+"."+good[1]+"."+stranger[2], "GET me", "", http.StatusUnauthorized, "signature")
	s.expect(base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`))+"."+good[1]+".", "GET me", "", http.StatusUnauthorized, "not a valid one")
	// None of those counted as a guess, which would shut out the others at a shared runner's address.
	s.expect(s.AdminToken, "GET me", "", http.StatusOK, "admin")
	if got := fleettest.Refusal(s.Sessions.SignIn(t.Context(), s.token(nil), netip.Addr{})); got != reason.Unauthenticated {
		t.Errorf("a session for a pipeline: %s", got)
	}
}

func TestANewKeyCountsAtOnceAndAWithdrawnOneSoonDoesNot(t *testing.T) {
	s := newSite(t)
	first := s.token(nil)
	s.operator(first)
	s.changeKey()
	s.pass(5 * time.Minute)
	s.expect(first, "GET me", "", http.StatusUnauthorized, "signature")
	s.changeKey()
	s.expect(s.token(nil), "GET me", "", http.StatusOK, "pipeline/firmware")
}

func TestAPersonsIDTokenServesTheAPIForAShortTime(t *testing.T) {
	s := newSite(t)
	ada := jwt.MapClaims{"aud": s.provider.ClientID, "sub": "id-of-ada", "email": "ada@example.com", "groups": []string{"lab"}}
	token := s.token(ada)
	if got, want := s.operator(token), s.signIn(user("ada", "lab")).operator(); got.Name != want.Name || got.Person != want.Person || got.Selector != "site=lab" {
		t.Errorf("the token is %+v, and the session %+v", got, want)
	}
	s.pass(identity.WordLasts)
	s.expect(token, "GET me", "", http.StatusUnauthorized, "counts for 5m")
	ada["email_verified"] = false
	s.expect(s.token(ada), "GET me", "", http.StatusOK, `person/subject \"id-of-ada\"`)
	ada["azp"] = "wiki"
	s.expect(s.token(ada), "GET me", "", http.StatusUnauthorized, "another client")
}
