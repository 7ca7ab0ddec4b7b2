package fleettest

import (
	"github.com/go-json-experiment/json"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
)

// Plant is in the name of all that a Lab has outside its token's selector.
const Plant = "plant"

// Lab is a fleet with a token for the devices of site=lab.
type Lab struct {
	*Fleet
	// Token is an admin's, so that only its selector holds it back.
	Token   string
	By      fleet.Operator
	Puppets []*Puppet
}

// Operator makes a token as another operator, and returns its secret and who that is.
func (f *Fleet) Operator(maker fleet.Operator, name string, role fleet.Role, selector string) (string, fleet.Operator) {
	f.t.Helper()
	secret := Get(f.Tokens.Create(f.t.Context(), maker, fleet.TokenRequest{Name: name, Role: role, Selector: selector}))(f.t).Secret
	return secret, Get(f.Tokens.Authenticate(f.t.Context(), secret, Loopback))(f.t)
}

// NewLab adds lab-1, which has failed the token's campaign "trial" of 2.0, and lab-2, which has it and doubts an effect.
func (f *Fleet) NewLab() Lab {
	f.t.Helper()
	lab := Lab{Fleet: f}
	lab.Token, lab.By = f.Operator(Admin, "lab-ci", fleet.Admin, "site=lab")
	for _, id := range []statement.DeviceID{"lab-1", "lab-2"} {
		lab.Puppets = append(lab.Puppets, f.Puppet(id, map[string]string{"site": "lab"}))
	}
	f.Upload("3.0")
	Get(f.Campaigns.Create(f.t.Context(), lab.By, fleet.Spec{Name: "trial", Bundle: f.Upload("2.0"), Selector: "all", Waves: []int{100}, MaxFailurePercent: 100}))(f.t)
	lab.Puppets[0].Sync().Reach(protocol.RolledBack, "2.0").Sync()
	lab.Puppets[1].Sync().Doubt("fuse").Sync()
	return lab
}

// AddPlant gives the fleet something of every kind that the lab must not learn of, or change.
func (l Lab) AddPlant() {
	l.t.Helper()
	ctx := l.t.Context()
	failed, doubting := l.Puppet("plant-1", map[string]string{"site": "plant"}), l.Puppet("plant-2", map[string]string{"site": "plant"})
	// Its own word does not count against an operator's.
	l.Import("id,site\nplant-3,plant\nplant-4,plant\n")
	l.Puppet("plant-3", map[string]string{"site": "lab"})
	Get(l.Devices.Change(ctx, Admin, fleet.DeviceChange{Devices: []statement.DeviceID{"plant-4"}, Retired: new(true)}))(l.t)
	l.Launch("3.0", fleet.Spec{Name: "plant-release", Selector: "id=plant-1|plant-2"})
	doubting.Sync().Reach(protocol.Confirmed, "3.0").Doubt("fuse").Sync()
	failed.Sync().Reach(protocol.RolledBack, "3.0").Doubt("plant-valve").Sync()
	Get(l.Effects.Assume(ctx, Admin, fleet.AssumptionRequest{Effect: "plant-seal", Selector: "site=plant", Verdict: statement.Done, Reason: "seen at the plant"}))(l.t)
	l.Fleet.Token("plant-ci", fleet.Operate)
}

// Outside spells, as an admin sees it, all that the lab's token must leave alone.
func (l Lab) Outside() string {
	l.t.Helper()
	ctx := l.t.Context()
	var all []any
	for _, id := range []statement.DeviceID{"plant-1", "plant-2", "plant-3", "plant-4"} {
		all = append(all, Get(l.Devices.Get(ctx, Admin, id))(l.t), Get(l.Devices.Timeline(ctx, Admin, id, fleet.Paging{}))(l.t))
	}
	all = append(all, l.Show("plant-release"), Get(l.Effects.Assumptions(ctx, Admin))(l.t), Get(l.Tokens.List(ctx, Admin))(l.t), Get(l.Webhooks.List(ctx, Admin))(l.t),
		Get(l.Settings(ctx, Admin))(l.t), Get(l.Bundles.Get(ctx, Admin, "3.0"))(l.t), Get(l.Authority.Review(ctx, Admin))(l.t))
	return string(Get(json.Marshal(all, json.Deterministic(true)))(l.t))
}
