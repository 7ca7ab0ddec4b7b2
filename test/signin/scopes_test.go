package signin_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/golang-jwt/jwt/v5"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

func TestAGroupsSelectorLimitsItsPeople(t *testing.T) {
	s := newSite(t)
	s.Puppet("lab-1", map[string]string{"site": "lab"})
	s.Puppet("plant-1", map[string]string{"site": "plant"})
	ben := s.signIn(user("ben", "lab")).operator()
	if seen := fleettest.Get(s.Devices.List(t.Context(), ben, fleet.DeviceQuery{}))(t).Items; len(seen) != 1 || seen[0].ID != "lab-1" {
		t.Errorf("the lab sees %+v", seen)
	}
}

func TestOnlyAnotherPersonReleasesAPersonsCampaign(t *testing.T) {
	s := newSite(t)
	ada := s.signIn(user("ada", "admins")).operator()
	s.Puppet("gw-1", nil)
	s.Upload("2.0")
	fleettest.Get(s.ChangeSettings(t.Context(), ada, fleet.SettingsChange{SecondPerson: new(true)}))(t)
	made := fleettest.Get(s.Campaigns.Create(t.Context(), ada, fleet.Spec{Name: "two", Bundle: "2.0", Selector: "all"}))(t)
	own := fleettest.Get(s.Tokens.Create(t.Context(), ada, fleet.TokenRequest{Name: "ben", Role: fleet.Operate}))(t)
	renamed := user("ada", "admins")
	renamed.Email = "ada.new@example.com"
	release := func(by fleet.Operator, want reason.Code) {
		t.Helper()
		seen := fleet.CampaignRelease{Seen: s.Show(made.Name).PendingRelease.ID}
		if got := fleettest.Refusal(s.Campaigns.Release(t.Context(), by, made.Name, seen)); got != want {
			t.Errorf("%s: %s", by.Name, got)
		}
	}
	release(s.signIn(renamed).operator(), reason.Forbidden)
	release(s.operator(own.Secret), reason.Forbidden)
	release(s.operator(s.token(nil)), reason.Forbidden)
	release(s.signIn(user("ben", "release")).operator(), fleettest.Accepted)
}

func TestARefusalCallsNoPersonOrPipelineAToken(t *testing.T) {
	s := newSite(t)
	ben := s.token(jwt.MapClaims{"aud": s.provider.ClientID, "sub": "id-of-ben", "email": "ben@example.com", "groups": []string{"lab"}})
	s.expect(ben, "GET tokens", "", http.StatusForbidden, `"person/ben@example.com has the role operate`)
	s.expect(ben, "POST bundles/2.0/delete", "", http.StatusForbidden, `"person/ben@example.com is limited to`)
	s.expect(ben, "GET campaigns/two", "", http.StatusNotFound, `"person/ben@example.com has no campaign`)
	s.expect(s.token(nil), "GET tokens", "", http.StatusForbidden, `"pipeline/firmware has the role operate`)
	s.expect(s.Token("reader", fleet.Read), "GET tokens", "", http.StatusForbidden, `"token reader has the role read`)
}

func TestAPersonWithALongNameAndManyGroupsCanSignAVerdict(t *testing.T) {
	s := newSite(t)
	groups := []string{"release"}
	for i := range 1000 {
		groups = append(groups, fmt.Sprintf("%036d", i))
	}
	for i, claims := range []jwt.MapClaims{{"sub": "1", "email": strings.Repeat("a", 242) + "@example.com"}, {"sub": strings.Repeat("s", 255)}} {
		claims["aud"], claims["groups"] = s.provider.ClientID, groups
		id := statement.DeviceID(fmt.Sprint("gw-", i))
		s.Puppet(id, nil).Doubt("valve").Sync()
		s.expect(s.token(claims), fmt.Sprintf("POST devices/%s/resolve", id), `{"question":"effect","key":"valve","verdict":"done","reason":"its log shows it"}`, http.StatusOK, "")
	}
}
