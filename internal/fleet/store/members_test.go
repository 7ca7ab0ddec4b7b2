package store_test

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

// placeIn gives a device a place in a campaign, and an assignment for it.
func placeIn(campaign rollout.ID, progress rollout.Progress) func(*store.Record) {
	return func(r *store.Record) {
		r.PutMember(rollout.Member{Campaign: campaign, Device: r.ID, Wave: 1, Progress: progress, From: "3.0"})
		intent := rollout.Tombstone(statement.Domain{Epoch: "e1"}, statement.MaxGeneration, r.ID)
		r.Assignments = append(r.Assignments, r.NewAssignment(campaign, intent, rollout.Payload(intent), noon))
	}
}

func spell(members []rollout.Member) (lines []string) {
	for _, m := range members {
		lines = append(lines, fmt.Sprint(m.Device, " ", m.Progress))
	}
	return lines
}

func TestMembersAreListedAndCounted(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		for _, id := range (ids{"a", "b", "c", "d"}) {
			db.edit(noon, id, placeIn(1, rollout.Accepted))
		}
		db.edit(noon, "b", func(r *store.Record) { r.Members[0].Progress = rollout.Failed })
		db.edit(noon, "c", func(r *store.Record) { r.Members = nil })
		db.write(func(tx store.Tx) error {
			return tx.Save(noon, store.Adding(store.Rows{Members: []rollout.Member{
				{Campaign: 2, Device: "a", Wave: 2, Progress: rollout.Pending}, {Campaign: 2, Device: "b", Wave: 1, Progress: rollout.Dropped},
			}}))
		})
		db.read(func(tx store.Tx) {
			members := func(filter store.MemberFilter, after statement.DeviceID, limit int) []string {
				return spell(get(tx.Members(filter, after, limit))(t))
			}
			same(t, "all", members(store.MemberFilter{Campaign: 1}, "", 9), []string{"a accepted", "b failed", "d accepted"})
			same(t, "a wave", members(store.MemberFilter{Campaign: 2, Wave: 2}, "", 9), []string{"a pending"})
			same(t, "a page of two steps", members(store.MemberFilter{Campaign: 1, Progress: []rollout.Progress{rollout.Accepted, rollout.Failed}}, "a", 1), []string{"b failed"})
			same(t, "no step", members(store.MemberFilter{Campaign: 2, Progress: []rollout.Progress{}}, "", 9), nil)
			same(t, "tallies", get(tx.Tallies(1, 2, 4))(t), map[rollout.ID]rollout.Tallies{
				1: {1: {rollout.Failed: 1, rollout.Accepted: 2}},
				2: {1: {rollout.Dropped: 1}, 2: {rollout.Pending: 1}},
			})
		})
	})
}

func TestFinishedRowsAreReadOnlyOnDemand(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		db.edit(noon, "gw-1", func(r *store.Record) {
			placeIn(1, rollout.Succeeded)(r)
			placeIn(2, rollout.Accepted)(r)
			r.Oldest = 2
		})
		db.write(func(tx store.Tx) error {
			r := get(store.RecordsToChange(tx, "gw-1"))(t)["gw-1"]
			same(t, "recent rows", [2]int{len(r.Members), len(r.Assignments)}, [2]int{1, 1})
			r.Members[0].Progress, r.Assignments[0].Outcome = rollout.Failed, rollout.Failed
			rigtest.Must(t, store.LoadAllRows(tx, r))
			same(t, "all members, with the change", spell(r.Members), []string{"gw-1 succeeded", "gw-1 failed"})
			return tx.Save(noon, get(store.Diff(r))(t))
		})
		db.read(func(tx store.Tx) {
			assignments := get(store.Records(tx, "gw-1"))(t)["gw-1"].Assignments
			same(t, "outcomes", []rollout.Progress{assignments[0].Outcome, assignments[1].Outcome}, []rollout.Progress{"", rollout.Failed})
		})
	})
}

func TestDevicesComeDueInOrder(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		for id, due := range map[statement.DeviceID]time.Time{"later": noon.Add(time.Hour), "soon": noon, "never": {}} {
			db.edit(noon, id, func(r *store.Record) { r.DueAt = due })
		}
		db.read(func(tx store.Tx) {
			same(t, "before the first", get(tx.Due(noon.Add(-time.Second), 9))(t), nil)
			same(t, "at it", get(tx.Due(noon, 9))(t), ids{"soon"})
			same(t, "at the second", get(tx.Due(noon.Add(time.Hour), 9))(t), ids{"soon", "later"})
		})
	})
}

func TestSweepsAndPreviewsAreKept(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		sweep := rollout.Sweep{Campaign: 2, Kind: rollout.SweepFleet, After: "gw-1", At: noon}
		db.write(func(tx store.Tx) error {
			return errors.Join(tx.SaveSweep(rollout.Sweep{Campaign: 1}), tx.SaveSweep(rollout.Sweep{Campaign: 2}), tx.SaveSweep(sweep), tx.EndSweep(1),
				tx.SavePreview("old", nil, noon), tx.SavePreview("new", ids{"gw-1"}, noon.Add(store.PreviewsKeptFor+time.Second)), tx.SaveListenedAt(noon))
		})
		db.read(func(tx store.Tx) {
			same(t, "sweeps", get(tx.Sweeps())(t), []rollout.Sweep{sweep})
			same(t, "listened at", get(tx.ListenedAt())(t), noon)
			for id, want := range map[string]ids{"old": nil, "new": {"gw-1"}} {
				devices, found, err := tx.Preview(id)
				same(t, "whether preview "+id+" is found", get(found, err)(t), want != nil)
				same(t, "its devices", devices, want)
			}
		})
	})
}
