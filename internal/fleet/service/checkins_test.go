package service_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/server"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// unticking serves a fleet that does nothing unless it is asked or notified.
func unticking(t *testing.T, database string) *fleettest.Fleet {
	return fleettest.StartWith(t, server.Options{Options: datadir.Options{Database: database, Service: service.Options{Tick: time.Hour}}})
}

// poll starts a long poll, and returns once the server holds it.
func poll(t *testing.T, p *fleettest.Puppet) <-chan *protocol.Reply {
	answered := make(chan *protocol.Reply, 1)
	go func() {
		reply, _ := p.Send(t.Context(), protocol.CheckIn{State: p.State(), Wait: int(rigtest.Timeout.Seconds())}) // A failure leaves no reply.
		answered <- reply
	}()
	rigtest.Eventually(t, "the poll to wait", func() bool { return p.Fleet.Load().Waiting == 1 })
	return answered
}

func TestAnIdleCheckInTouchesNoDatabase(t *testing.T) {
	f := unticking(t, "")
	p := f.Puppet("gw-1", nil)
	before := f.Load()
	for range 100 {
		same(t, "the reply", get(p.Send(t.Context(), protocol.CheckIn{State: p.State()}))(t), nil)
	}
	same(t, "transactions", f.Load(), before)
	same(t, "the reply to an unknown state", get(p.Send(t.Context(), protocol.CheckIn{State: "other"}))(t), &protocol.Reply{Resend: true})
}

func TestAWaitingDeviceHearsOfACampaignFromAnotherReplica(t *testing.T) {
	database := fleettest.Postgres(t)
	first, second := unticking(t, database), unticking(t, database)
	p := first.Puppet("gw-1", nil)
	p.Fleet = second
	answered := poll(t, p.Sync())
	first.Launch("2.0", fleet.Spec{})
	if reply := <-answered; reply == nil || len(reply.Deliveries) != 1 {
		t.Fatalf("the poll ended with %+v", reply)
	}
	rigtest.Must(t, get(second.Links.Bundle(t.Context(), p.Credential, p.Sync().Status.Desired.Artifact.SHA256))(t).Close())
}

func TestAShutdownAnswersThoseWhoWait(t *testing.T) {
	f := unticking(t, "")
	answered := poll(t, f.Puppet("gw-1", nil))
	f.Drain()
	rigtest.Eventually(t, "the poll to end", func() bool { return len(answered) == 1 })
}

func TestReplicasNeverShareAGeneration(t *testing.T) {
	database := fleettest.Postgres(t)
	replicas := []*fleettest.Fleet{fleettest.Start(t, database), fleettest.Start(t, database), fleettest.Start(t, database)}
	bundle, generations := replicas[0].Upload("2.0"), make([]statement.Generation, 30)
	var operators sync.WaitGroup
	for i := range generations {
		operators.Go(func() {
			created, err := replicas[i%3].Campaigns.Create(context.Background(), admin, fleet.Spec{Name: fmt.Sprint("c", i), Bundle: bundle, Selector: "all"})
			if generations[i] = created.Generation; err != nil {
				t.Error(err)
			}
		})
	}
	operators.Wait()
	slices.Sort(generations)
	same(t, "different generations", len(slices.Compact(generations)), 30)
}

func TestAReportThatArrivesAgainOrLateChangesNothing(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		p := f.Puppet("gw-1", nil)
		f.Launch("2.0", fleet.Spec{})
		p.Sync().Reach(protocol.Written, "2.0").Sync()
		late := protocol.CheckIn{State: p.State(), Report: new(p.Report)}
		p.Reach(protocol.Confirmed, "2.0").Sync()
		timeline := get(f.Devices.Timeline(t.Context(), admin, "gw-1", fleet.Paging{}))(t)

		p.Sync()
		if reply := get(p.Send(t.Context(), late))(t); reply.Challenge == "" {
			t.Errorf("an older report got %+v, not a challenge", reply)
		}
		p.Sync()
		same(t, "the timeline", get(f.Devices.Timeline(t.Context(), admin, "gw-1", fleet.Paging{}))(t), timeline)
		same(t, "the condition", get(f.Devices.Get(t.Context(), admin, "gw-1"))(t).Condition, rollout.ConditionSteady)
	})
}

func TestADeviceThatWentBackInTimeGetsNothingUntilItIsReconciled(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		p := f.Puppet("gw-1", nil)
		earlier := p.Report
		f.Launch("2.0", fleet.Spec{})
		p.Sync().Reach(protocol.Confirmed, "2.0").Sync()
		p.Report, p.Told = earlier, nil
		p.Sync()
		next := f.Launch("3.0", fleet.Spec{})
		same(t, "statements", len(p.Sync().Told), 0)
		same(t, "why", get(f.Devices.Get(t.Context(), admin, "gw-1"))(t).Why.Code, reason.DeviceBehind)
		get(f.Queue.Reconcile(t.Context(), admin, "gw-1", fleet.ReconcileRequest{}))(t)
		same(t, "the generation", p.Sync().Status.Desired.Generation, next.Generation)
	})
}

func TestAVerdictIsSignedForOneDispatchAndCannotBeChanged(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f := fleettest.Start(t, database)
		p := f.Puppet("gw-1", nil).Doubt("calibrate").Sync()
		rule := func(verdict statement.Verdict, dispatch int) reason.Code {
			ruling := fleet.Ruling{Question: rollout.QuestionEffect, Key: "calibrate", Dispatch: &dispatch, Verdict: verdict, Reason: "its log"}
			return fleettest.Refusal(f.Queue.Resolve(t.Context(), admin, "gw-1", ruling))
		}
		same(t, "on another dispatch", rule(statement.Done, 2), reason.WrongState)
		same(t, "the verdict", rule(statement.Done, 1), fleettest.Accepted)
		same(t, "the same again", rule(statement.Done, 1), fleettest.Accepted)
		same(t, "its opposite", rule(statement.NotDone, 1), reason.WrongState)
		same(t, "what the device is told", p.Sync().Told, []statement.Statement{statement.Resolution{
			Domain: statement.Domain{Authority: "acme", Epoch: p.Status.Epoch}, Device: "gw-1",
			Verdict: statement.Done, By: "admin", Reason: "its log", Ledger: "ledger", Key: "calibrate", Dispatch: new(1),
		}})
		p.Status.Ledger.Attention = nil
		p.Sync()
		same(t, "the queue", len(get(f.Queue.List(t.Context(), admin, fleet.QueueQuery{}))(t).Items), 0)
	})
}
