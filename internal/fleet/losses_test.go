package fleet_test

import (
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/reason"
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
