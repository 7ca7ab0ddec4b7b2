package signin_test

import (
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/wire/reason"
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
