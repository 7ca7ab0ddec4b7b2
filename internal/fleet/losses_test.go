package fleet_test

import (
	"testing"

	"pawl/internal/campaign"
	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/reason"
	"pawl/internal/statement"
	"pawl/test/fleettest"
)

func TestReconcilingRefusesAPastThatNoLedgerWouldGet(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	p.Status.Ledger.Sequence = 5
	p.Sync().Status.Ledger.Sequence = 2
	p.Sync()
	for _, request := range []fleet.ReconcileRequest{{Releases: []string{"2.0"}}, {Transitions: []string{"spring"}}, {NeverRan: true}} {
		same(t, "naming a past", fleettest.Refusal(f.Reconcile(t.Context(), admin, p.Device, request)), reason.WrongState)
		same(t, "why", whyNot(t, p).Code, reason.DeviceBehind)
	}
	get(f.Reconcile(t.Context(), admin, p.Device, fleet.ReconcileRequest{}))(t)
}

func TestADeviceThatWentBackDoesNotRepeatACampaignThatItFailed(t *testing.T) {
	for _, backTo := range []string{"no attempt", "a failed write"} {
		t.Run(backTo, func(t *testing.T) {
			f := fleettest.Start(t, "")
			p, c := f.Puppet("gw-1", nil), f.Launch("2.0", rollout.Spec{MaxFailurePercent: 100})
			if p.Sync(); backTo != "no attempt" {
				p.Reach(campaign.Failed, "2.0").Status.Desired.AttemptsLeft = 1
			}
			earlier := p.Sync().Report
			p.Reach(campaign.RolledBack, "2.0").Sync()

			p.Report, p.Heard, p.Told = earlier, nil, nil
			p.Sync()
			get(f.Reconcile(t.Context(), admin, p.Device, fleet.ReconcileRequest{}))(t)
			same(t, "the desired action", p.Sync().Status.Desired.Action, statement.None)
			same(t, "statements told", len(p.Told), 1)
			same(t, "failures", f.Show(c.Name).Total.Progress[rollout.Failed], 1)
			same(t, "whether the fleet is frozen", isFrozen(t, f), false)
		})
	}
}
