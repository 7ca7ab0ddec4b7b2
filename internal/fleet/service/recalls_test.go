package service_test

import (
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

func TestARecallReachesDevicesThatANewerCampaignHasLetGo(t *testing.T) {
	for what, letGo := range map[string]fleet.Subset{"for all": {}, "for one": {Devices: []statement.DeviceID{"gw-1"}}} {
		for _, cancelFirst := range []bool{true, false} {
			f := fleettest.Start(t, "")
			p, factory := f.Puppet("gw-1", nil), f.Upload("1.0")
			bad := f.Launch("2.0", fleet.Spec{})
			p.Sync().Reach(protocol.Confirmed, "2.0").Sync()
			fix := f.Launch("2.1", fleet.Spec{})
			if !cancelFirst {
				get(f.Campaigns.Recall(t.Context(), admin, bad.Name, fleet.RecallRequest{}))(t)
				same(t, "the generation while the newer campaign lasts", p.Sync().Status.Desired.Generation, fix.Generation)
			}
			get(f.Campaigns.Cancel(t.Context(), admin, fix.Name, letGo))(t)
			get(f.Campaigns.Recall(t.Context(), admin, bad.Name, fleet.RecallRequest{}))(t)
			same(t, "the bundle after a cancel "+what, p.Sync().Status.Desired.Artifact.SHA256, factory)
		}
	}
}

func TestARecallReachesDevicesThatAnotherSentBackToItsBundle(t *testing.T) {
	f := fleettest.Start(t, "")
	puppets, factory := f.Puppets(2), f.Upload("1.0")
	for _, version := range []string{"2.0", "3.0"} {
		for _, p := range told(puppets, f.Launch(version, fleet.Spec{}).Generation) {
			p.Reach(protocol.Confirmed, version).Sync()
		}
	}
	get(f.Campaigns.Recall(t.Context(), admin, "release-3.0", fleet.RecallRequest{}))(t)
	puppets[0].Sync().Reach(protocol.Confirmed, "2.0").Sync()
	get(f.Campaigns.Recall(t.Context(), admin, "release-2.0", fleet.RecallRequest{Fallback: factory}))(t)
	same(t, "the bundle of the device that was back on 2.0", puppets[0].Sync().Status.Desired.Artifact.SHA256, factory)
	same(t, "the bundle of the one that had yet to hear", puppets[1].Sync().Status.Desired.Artifact.SHA256, factory)
}

func TestARecallReachesADeviceThatHasLostItsAttempts(t *testing.T) {
	f := fleettest.Start(t, "")
	p, factory := f.Puppet("gw-1", nil), f.Upload("1.0")
	c := f.Launch("2.0", fleet.Spec{})
	p.Sync().Reach(protocol.Confirmed, "2.0").Sync()
	p.Status.Attempts, p.Status.Desired = nil, &protocol.Desired{Generation: c.Generation, Reconciled: true}
	p.Sync()
	get(f.Campaigns.Recall(t.Context(), admin, c.Name, fleet.RecallRequest{}))(t)
	same(t, "the bundle", p.Sync().Status.Desired.Artifact.SHA256, factory)
}

func TestARecallAndAStoneCarryTheTransitionOfTheirBundle(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	transitionTold := func(p *fleettest.Puppet) string {
		intent, _ := p.Sync().Told[len(p.Told)-1].(statement.Intent)
		return intent.Transition
	}
	for _, version := range []string{"2.0", "3.0"} {
		f.Launch(version, fleet.Spec{Transition: "to-" + version, Closed: true})
		p.Sync().Reach(protocol.Confirmed, version).Sync()
	}
	get(f.Campaigns.Recall(t.Context(), admin, "release-3.0", fleet.RecallRequest{}))(t)
	same(t, "the recall's transition", transitionTold(p), "to-2.0")

	shelved := f.Puppet("gw-2", nil)
	f.Launch("4.0", fleet.Spec{Transition: "to-4.0", FromVersions: []string{"2.0"}, Via: []fleet.Stone{{Bundle: f.Upload("2.0"), FromVersions: []string{"1.0"}}}})
	same(t, "the stone's", transitionTold(shelved), "to-2.0")
	same(t, "the campaign's own", transitionTold(shelved.Reach(protocol.Confirmed, "2.0")), "to-4.0")
}
