package service_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// largeFleet takes three batches to start a campaign for its listed devices, at site lyon.
const largeFleet = 10_001

func withLargeFleet(t *testing.T) (*fleettest.Fleet, *hookedStore, fleet.Spec) {
	f, db := hookedFleet(t)
	get(f.Devices.Import(t.Context(), admin, strings.NewReader(listOf(largeFleet))))(t)
	return f, db, fleet.Spec{Name: "large", Bundle: "2.0", Selector: "site=lyon", Waves: []int{1, 100}}
}

func TestAStopWaitsForOneBatchOfAStart(t *testing.T) {
	t.Parallel()
	f, db, spec := withLargeFleet(t)
	var operator sync.WaitGroup
	db.inWrite = func(number int) error {
		if number == 1 {
			operator.Go(func() { _, _ = f.Campaigns.Cancel(t.Context(), admin, spec.Name, fleet.Subset{}) }) // Its effect is checked.
			rigtest.Eventually(t, "the cancel to wait", func() bool { return f.WaitingWriters() == 1 })
		}
		return nil
	}
	created := get(f.Campaigns.Create(t.Context(), admin, spec))(t)
	operator.Wait()
	same(t, "its state", created.State, rollout.Cancelled)
	same(t, "the devices listed before the cancel", created.Total.Devices, 5000)
}

func TestAStartThatBreaksOffGivesNothingAndIsTakenUpAgain(t *testing.T) {
	t.Parallel()
	f, db, spec := withLargeFleet(t)
	db.inWrite = func(number int) error {
		if number == 2 {
			return store.Failure(errors.New("the server is gone"))
		}
		return nil
	}
	same(t, "the start", fleettest.Refusal(f.Campaigns.Create(t.Context(), admin, spec)), reason.BadDatabase)
	first := get(f.Campaigns.Members(t.Context(), admin, spec.Name, fleet.MemberQuery{Wave: 1}))(t).Items[0].Device.ID
	exported := func() int { return len(get(f.Devices.Statements(t.Context(), admin, first))(t).Deliveries) }
	same(t, "statements for a device of wave 1", exported(), 0)

	f.Restart(db)
	f.Skip(time.Minute)
	rigtest.Must(t, f.Tick(t.Context()))
	waves := f.Show(spec.Name).Waves
	same(t, "the waves", [2]int{waves[0].Underway, waves[1].Pending}, [2]int{101, 9900})
	same(t, "statements for it now", exported(), 1)
}

// countingStore counts the rows that are written for devices.
type countingStore struct {
	store.Store
	rows int
}

func (s *countingStore) Write(ctx context.Context, use func(store.Tx) error) error {
	return s.Store.Write(ctx, func(tx store.Tx) error { return use(countingTx{tx, s}) })
}

type countingTx struct {
	store.Tx
	store *countingStore
}

func (t countingTx) Save(now time.Time, batch store.Batch) error {
	t.store.rows += len(batch.Devices) + len(batch.Members) + len(batch.Assignments)
	return t.Tx.Save(now, batch)
}

func TestDevicesAreAnsweredBeforeTheyAreCounted(t *testing.T) {
	t.Parallel()
	const devices = 600
	f, hooked := hookedFleet(t)
	get(f.Campaigns.Cancel(t.Context(), admin, "next", fleet.Subset{}))(t)
	db := &countingStore{Store: hooked}
	f.Restart(db)
	get(f.Devices.Import(t.Context(), admin, strings.NewReader(listOf(devices))))(t)
	p := f.Puppet("listed-00000", nil)
	told := func() statement.Action {
		rigtest.Must(t, p.Take(get(p.Send(t.Context(), protocol.CheckIn{State: p.State()}))(t).Deliveries))
		return p.Status.Desired.Action
	}
	get(f.Campaigns.Create(t.Context(), admin, fleet.Spec{Name: "large", Bundle: "2.0", Selector: "site=lyon", Waves: []int{100}}))(t)
	db.rows = 0
	same(t, "what a device is told", told(), statement.Install)
	same(t, "rows written for that", db.rows, 1)
	p.Sync()

	db.rows = 0
	recall := get(f.Bundles.Recall(t.Context(), admin, "2.0", fleet.BundleRecallRequest{Reason: "it crashes"}))(t)
	same(t, "what it is told after a recall", told(), statement.None)
	same(t, "rows written for that", db.rows, 0)
	same(t, "the recall, before its count", f.Show(recall.Name).State, rollout.Running)
	f.Settle()
	same(t, "devices that may yet install", f.Show(recall.Name).Total.Underway, 1)
	p.Sync()
	same(t, "the recall at the end", f.Show(recall.Name).State, rollout.Completed)
	same(t, "the campaign's devices", f.Show("large").Total.Dropped, devices)
}

func TestReplicasTogetherKeepToTheLimitInFlight(t *testing.T) {
	t.Parallel()
	database := fleettest.Postgres(t)
	f := fleettest.Start(t, database)
	puppets, replica := f.Puppets(40), fleettest.Start(t, database)
	c := f.Launch("2.0", fleet.Spec{MaxInFlight: 7})
	for _, p := range puppets[:20] {
		p.Fleet = replica
	}
	rigtest.Must(t, fleettest.Together(puppets, (*fleettest.Puppet).TrySync))
	first := told(puppets, c.Generation)
	same(t, "devices told", len(first), 7)
	first[0].Reach(protocol.Confirmed, "2.0").Sync()
	rigtest.Eventually(t, "room for one more", func() bool { return len(told(puppets, c.Generation)) > 7 })
	same(t, "devices in flight", f.Show(c.Name).Total.Underway, 7)
}
