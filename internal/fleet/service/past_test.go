package service_test

import (
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// toldLedgers returns the ledger statements that the puppet has had since it was last asked.
func toldLedgers(p *fleettest.Puppet) (ledgers []statement.Ledger) {
	for _, told := range p.Sync().Told {
		if ledger, ok := told.(statement.Ledger); ok {
			ledger.Domain, ledger.Device = statement.Domain{}, ""
			ledgers = append(ledgers, ledger)
		}
	}
	p.Told = nil
	return ledgers
}

func TestThePastOfAFirstLedger(t *testing.T) {
	none := statement.Ledger{Nonce: "ledger", Past: statement.PastNone}
	lost := statement.Ledger{Nonce: "ledger", Past: statement.PastLost, Versions: []string{"1.0"}}
	f := fleettest.Start(t, "")
	for name, test := range map[string]struct {
		token    statement.FirstPast
		installs uint32
		oldAgent bool
		want     statement.Ledger
	}{
		"flashed":   {want: none},
		"installed": {installs: 1, want: lost},
		"line":      {token: statement.FirstPastNone, installs: 1, want: none},
		"used":      {token: statement.FirstPastUnknown, want: lost},
		"old-agent": {installs: 1, oldAgent: true, want: statement.Ledger{Nonce: "ledger", Past: statement.PastLost, Releases: []string{"1.0"}}},
	} {
		token := get(f.Tokens.Create(t.Context(), admin, fleet.TokenRequest{Name: name, Role: fleet.Enrol, Past: test.token}))(t)
		p := f.NewPuppet(statement.DeviceID(name), nil)
		observed := p.Status.Observed
		observed.Slots[0].Installs, p.DoubtsByVersion = test.installs, !test.oldAgent
		p.Status.Reconciling, p.Status.Nonce, p.Status.Ledger = true, new(statement.Nonce("ordering")), protocol.Ledger{Nonce: "ledger"}
		rigtest.Must(t, p.Enrol(token.Secret))

		// The agent's first report can come before RAUC's first answer.
		p.Status.Observed = protocol.Observed{}
		early := toldLedgers(p)
		p.Status.Observed = observed
		same(t, "the ledger of "+name, append(early, toldLedgers(p)...), []statement.Ledger{test.want})
	}
}

func TestATokensPastIsChecked(t *testing.T) {
	f := fleettest.Start(t, "")
	for _, request := range []fleet.TokenRequest{{Name: "a", Role: fleet.Enrol, Past: "lost"}, {Name: "b", Role: fleet.Read, Past: statement.FirstPastNone}} {
		same(t, "token "+request.Name, fleettest.Refusal(f.Tokens.Create(t.Context(), admin, request)), reason.BadRequest)
	}
}

func TestALedgerThatWentBackIsToldWhatTheFleetSaw(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	p.Status.Ledger.Sequence, p.Status.Observed.Slots[1].Version = 5, "7.0"
	p.Sync()
	p.Status.Ledger.Sequence, p.Status.Observed.Slots[1].Version = 2, ""
	p.Sync()
	f.Launch("8.0", fleet.Spec{})
	get(f.Queue.Reconcile(t.Context(), admin, p.Device, fleet.ReconcileRequest{}))(t)

	same(t, "what an old agent is told", len(toldLedgers(p)), 0)
	same(t, "what it is given", p.Status.Desired.Action, statement.Install)
	p.DoubtsByVersion = true
	same(t, "what it is told once updated", toldLedgers(p), []statement.Ledger{{Ledger: "ledger", Past: statement.PastLost, Versions: []string{"1.0", "7.0"}}})

	p.Status.Ledger.Revision = protocol.Revision{ID: "ledger", Sequence: 2}
	same(t, "why, if it goes back again", whyNot(t, p.Sync()).Code, reason.DeviceBehind)
}
