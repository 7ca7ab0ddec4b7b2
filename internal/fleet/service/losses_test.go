package service_test

import (
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
)

func TestReconcilingRefusesAPastThatNoLedgerWouldGet(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	p.Status.Campaign.Sequence = 5
	p.Sync().Status.Campaign.Sequence = 2
	p.Sync()
	for _, request := range []fleet.ReconcileRequest{{Releases: []string{"2.0"}}, {Transitions: []string{"spring"}}, {NeverRan: true}} {
		same(t, "naming a past", fleettest.Refusal(f.Queue.Reconcile(t.Context(), admin, p.Device, request)), reason.WrongState)
		same(t, "why", whyNot(t, p).Code, reason.DeviceBehind)
	}
	get(f.Queue.Reconcile(t.Context(), admin, p.Device, fleet.ReconcileRequest{}))(t)
}

func TestADeviceThatWentBackDoesNotRepeatACampaignThatItFailed(t *testing.T) {
	for _, backTo := range []string{"no attempt", "a failed write"} {
		t.Run(backTo, func(t *testing.T) {
			f := fleettest.Start(t, "")
			p, c := f.Puppet("gw-1", nil), f.Launch("2.0", fleet.Spec{MaxFailurePercent: 100})
			if p.Sync(); backTo != "no attempt" {
				p.Reach(protocol.Failed, "2.0").Status.Desired.AttemptsLeft = 1
			}
			earlier := p.Sync().Report
			p.Reach(protocol.RolledBack, "2.0").Sync()

			p.Report, p.Heard, p.Told = earlier, nil, nil
			p.Sync()
			get(f.Queue.Reconcile(t.Context(), admin, p.Device, fleet.ReconcileRequest{}))(t)
			same(t, "the desired action", p.Sync().Status.Desired.Action, statement.None)
			same(t, "statements told", len(p.Told), 1)
			same(t, "failures", f.Show(c.Name).Total.Progress[rollout.Failed], 1)
			same(t, "whether the fleet is frozen", isFrozen(t, f), false)
		})
	}
}

func TestADeviceThatWasReconciledPastItsStoneGetsItAgain(t *testing.T) {
	f := fleettest.Start(t, "")
	puppets := f.Puppets(2)
	c := f.Launch("3.0", fleet.Spec{FromVersions: []string{"2.0"}, Via: []fleet.Stone{{Bundle: f.Upload("2.0"), FromVersions: []string{"1.0"}}}})
	puppets[1].Sync().Reach(protocol.Confirmed, "2.0")
	for _, p := range puppets {
		p.Sync().Status.Desired = &protocol.Desired{Generation: c.Generation - 1, Action: statement.None, Reconciled: true}
		p.Heard = nil
	}
	same(t, "the generation of the device that runs the stone", puppets[1].Sync().Status.Desired.Generation, c.Generation)
	puppets[1].Reach(protocol.Confirmed, "3.0").Sync()
	puppets[0].Sync().Reach(protocol.Confirmed, "2.0").Sync().Reach(protocol.Confirmed, "3.0").Sync()
	same(t, "the state", f.Show(c.Name).State, rollout.Completed)
}

func TestReconcilingLeavesAnEarlierCampaignAsItIs(t *testing.T) {
	for _, request := range []fleet.ReconcileRequest{{NeverRan: true}, {Releases: []string{"2.0"}}} {
		f := fleettest.Start(t, "")
		p, earlier := f.Puppet("gw-1", nil), f.Launch("2.0", fleet.Spec{Transition: "spring"})
		p.Sync().Status.Ledger = protocol.Ledger{Nonce: "ledger"}
		p.Sync()
		f.Launch("3.0", fleet.Spec{})
		p.Status.HoldCode = reason.WindowExpired
		before := p.Sync().Fleet.Show(earlier.Name)
		get(f.Queue.Reconcile(t.Context(), admin, p.Device, request))(t)
		same(t, "the earlier campaign", f.Show(earlier.Name), before)
	}
}
