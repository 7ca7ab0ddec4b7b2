package service_test

import (
	"fmt"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func assume(t *testing.T, f *fleettest.Fleet, effect string, verdict statement.Verdict, selector string) fleet.Assumed {
	t.Helper()
	return get(f.Effects.Assume(t.Context(), admin, fleet.AssumptionRequest{Effect: effect, Selector: selector, Verdict: verdict, Reason: "the records say so"}))(t)
}

// withUnknownPast gives a puppet a new ledger that assumes nothing.
func withUnknownPast(p *fleettest.Puppet, ledger string) *fleettest.Puppet {
	p.Status.Ledger.ID, p.Ledger = ledger, &protocol.LedgerDetail{Past: &protocol.Past{}}
	return p
}

// assumedBy lets a puppet take what it is told, and returns the last list that its ledger got.
func assumedBy(p *fleettest.Puppet) (list string) {
	for _, said := range p.Sync().Told {
		if said, ok := said.(statement.Assumptions); ok && said.Ledger == p.Status.Ledger.ID {
			p.Ledger, list = &protocol.LedgerDetail{Past: &protocol.Past{Revision: said.Revision, Assumed: statement.DigestOfAssumptions(said.Assume)}}, ""
			for _, a := range said.Assume {
				list += fmt.Sprintf("%s:%s ", a.Effect, a.Verdict)
			}
		}
	}
	p.Sync()
	return list
}

func TestAnAssumptionReachesOnlyItsDevicesAndThenCostsNothing(t *testing.T) {
	f := fleettest.Start(t, "")
	lyon, whole := withUnknownPast(f.Puppet("gw-1", map[string]string{"site": "lyon"}), "late").Sync(), f.Puppet("gw-2", nil)
	whole.Ledger = &protocol.LedgerDetail{}
	whole.Sync()
	same(t, "devices covered", assume(t, f, "register", statement.Done, "all").Devices, 2)
	exception := assume(t, f, "register", statement.NotDone, "site=lyon")
	same(t, "in lyon", assumedBy(lyon), "register:not-done ")
	same(t, "statements for a ledger that knows its past", len(whole.Sync().Told), 0)
	same(t, "statements left", len(get(f.Devices.Statements(t.Context(), admin, lyon.Device))(t).Deliveries), 0)

	latecomer := withUnknownPast(f.NewPuppet("gw-3", map[string]string{"site": "lyon"}), "late")
	same(t, "enrolling", latecomer.Enrol(f.EnrolmentToken), nil)
	same(t, "on a latecomer", assumedBy(latecomer), "register:not-done ")

	f.HandOver()
	get(f.Effects.Withdraw(t.Context(), admin, fmt.Sprint(exception.Number)))(t)
	same(t, "after a handover and the withdrawal", assumedBy(lyon), "register:done ")
}

func TestNotDoneDoesNotOutliveALoss(t *testing.T) {
	f := fleettest.Start(t, "")
	p := withUnknownPast(f.Puppet("gw-1", nil), "first").Sync()
	assume(t, f, "burn", statement.NotDone, "all")
	assume(t, f, "register", statement.Done, "all")
	same(t, "before", assumedBy(p), "burn:not-done register:done ")
	same(t, "after a loss", assumedBy(withUnknownPast(p, "second")), "register:done ")
	assume(t, f, "burn", statement.NotDone, "all")
	same(t, "said again", assumedBy(p), "burn:not-done register:done ")
	same(t, "assumptions that stand", len(get(f.Effects.Assumptions(t.Context(), admin))(t).Items), 2)

	p.Status.Ledger.Sequence = 5
	p.Sync().Status.Ledger.Sequence = 2
	same(t, "after going back in time", assumedBy(p), "register:done ")
}

func TestAnOldAgentGetsAVerdictAndItsAttemptBack(t *testing.T) {
	f := fleettest.Start(t, "")
	past, dispatched := f.Puppet("gw-1", nil), f.Puppet("gw-2", nil)
	assume(t, f, "register", statement.NotDone, "all")
	c := f.Launch("2.0", fleet.Spec{Attempts: 1, Selector: "id=gw-1"})
	past.Sync().Reach(protocol.Dispatched, "2.0").Doubt("register")
	past.Status.Ledger.Attention[0].Text = "effect register is unresolved: it may have happened before this ledger began, and its target has neither keys nor a query"
	past.Sync().Status.Ledger.Attention = nil
	past.Reach(protocol.Failed, "2.0").Sync()

	var told []statement.Kind
	for _, said := range past.Told {
		told = append(told, said.Kind())
	}
	same(t, "what it was told", fmt.Sprint(told), "[pawl-intent pawl-resolution pawl-grant]")
	same(t, "the campaign", f.Show(c.Name).State, rollout.Running)
	same(t, "statements about a dispatch", len(dispatched.Doubt("register").Sync().Told), 0)
}

func TestBadAssumptionsAreRefused(t *testing.T) {
	f := fleettest.Start(t, "")
	for _, request := range []fleet.AssumptionRequest{
		{Effect: "register", Verdict: statement.Done, Reason: "no devices"},
		{Effect: "register ", Selector: "all", Verdict: statement.Done, Reason: "a space"},
		{Effect: "register", Selector: "all", Reason: "no verdict"},
		{Effect: "register", Selector: "all", Verdict: statement.Done, Reason: " "},
		{Effect: "register", Selector: "site", Verdict: statement.Done, Reason: "half a selector"},
		{Effect: "register", Devices: []statement.DeviceID{""}, Verdict: statement.Done, Reason: "an empty id"},
	} {
		same(t, request.Reason, fleettest.Refusal(f.Effects.Assume(t.Context(), admin, request)), reason.BadRequest)
	}
	same(t, "a reader", fleettest.Refusal(f.Effects.Assume(t.Context(), fleet.Operator{Role: fleet.Read}, fleet.AssumptionRequest{})), reason.Forbidden)
}

func TestARedoWaitsForAnAgentThatTakesIt(t *testing.T) {
	f := fleettest.Start(t, "")
	p, request := f.Puppet("gw-1", nil), fleet.RedoRequest{Effect: "calibrate", Reason: "a new valve"}
	same(t, "for an old agent", fleettest.Refusal(f.Effects.Redo(t.Context(), admin, p.Device, request)), reason.WrongState)
	detail := &protocol.LedgerDetail{Finished: []protocol.FinishedEffect{{Key: "key", Name: "calibrate", Dispatch: 2}}}
	p.Ledger = detail
	get(f.Effects.Redo(t.Context(), admin, p.Sync().Device, request))(t)
	p.Ledger = nil
	same(t, "statements after a fall-back", len(p.Sync().Told), 0)
	f.HandOver()
	p.Sync().Ledger, p.Told = detail, nil
	redo, _ := p.Sync().Told[0].(statement.Redo)
	same(t, "the redo", fmt.Sprintf("%s %s %d", redo.Ledger, redo.Key, redo.Dispatch), "ledger key 2")
}

func TestARestoreKeepsDoneAndSuspendsNotDone(t *testing.T) {
	f, backup := fleettest.Start(t, ""), t.TempDir()
	p := withUnknownPast(f.Puppet("gw-1", nil), "late").Sync()
	mistake := assume(t, f, "burn", statement.NotDone, "all")
	get(f.Effects.Assume(t.Context(), admin, fleet.AssumptionRequest{
		Effect: "register", Selector: "site!=lyon", Devices: []statement.DeviceID{p.Device}, Verdict: statement.Done, Reason: "the records say so",
	}))(t)
	get(datadir.Backup(t.Context(), f.Options.Options, backup))(t)
	get(f.Effects.Withdraw(t.Context(), admin, fmt.Sprint(mistake.Number)))(t)

	restored := restore(t, backup, "")
	p.Fleet, restored.Root = restored, f.Root
	same(t, "in the freeze", assumedBy(p), "")
	same(t, "assuming in the freeze", fleettest.Refusal(restored.Effects.Assume(t.Context(), admin, fleet.AssumptionRequest{})), reason.FleetFrozen)
	restored.HandOver()
	same(t, "after the handover", assumedBy(p), "register:done ")
	same(t, "whether it shows as suspended", get(restored.Effects.Assumptions(t.Context(), admin))(t).Items[0].Suspended, true)
	assume(t, restored, "burn", statement.NotDone, "all")
	same(t, "said again", assumedBy(p), "burn:not-done register:done ")
}

func BenchmarkAssumingFor20000Devices(b *testing.B) {
	f := fleettest.Start(b, "")
	request := fleet.AssumptionRequest{Effect: "register", Verdict: statement.Done, Reason: "the records say so"}
	puppets := f.Puppets(20_000)
	for _, p := range puppets {
		request.Devices = append(request.Devices, withUnknownPast(p, "late").Device)
	}
	rigtest.Must(b, fleettest.Together(puppets, (*fleettest.Puppet).TrySync))
	for b.Loop() {
		fleettest.Get(f.Effects.Assume(b.Context(), admin, request))(b)
	}
}
