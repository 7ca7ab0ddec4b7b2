package console_test

import (
	"net/http"

	"pawl/internal/fleet"
	"pawl/test/fleettest"
)

func secondPerson(v visit) {
	v.fleet.Puppet("lab-1", map[string]string{"site": "lab"})
	v.fleet.Puppet("plant-1", map[string]string{"site": "plant"})
	v.open("/tokens")
	v.Click("Require a second person…")
	v.Follow("Require a second person")
	v.See("#second-person", "until another person")
	v.Click("New token…")
	v.Fill("Name", "ada")
	v.Fill("Role", "operate: bundles, campaigns, labels and verdicts")
	v.Fill("Only these devices", "site=lab")
	v.Follow("Create")
	adaToken := v.Text("#secret")
	ada := fleettest.Get(v.fleet.Tokens.Authenticate(v.Context(), adaToken, fleettest.Loopback))(v)
	v.fleet.Upload("1.0")
	fleettest.Get(v.fleet.Campaigns.Create(v.Context(), ada, fleet.Spec{Name: "trial", Bundle: v.fleet.Upload("2.0"), Selector: "all"}))(v)

	v.signIn(adaToken)
	v.See("#scope", "site=lab")
	v.See("#needs", "waits for a second person")
	same(v, "the review", v.open("/review"), http.StatusForbidden)
	v.open("/campaigns/trial")
	v.See("#release", "ada is its author", "1 device now", "1.0")
	same(v, "its author is offered the release", v.Offers("Release…"), false)
	v.checkLegible("a campaign that awaits its release")

	v.signIn(v.fleet.Token("bo", fleet.Operate))
	v.open("/campaigns/trial")
	v.Click("Release…")
	v.Follow("Release")
	v.See("#campaign", "released by bo")
	same(v, "its first wave is open", v.fleet.Show("trial").Waves[0].OpenedAt.IsZero(), false)
}
