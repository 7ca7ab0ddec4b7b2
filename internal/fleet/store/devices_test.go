package store_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

type ids = []statement.DeviceID

func TestADeviceComesBackAsItWasSaved(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		var saved rollout.Device
		touched := db.edit(noon, "gw-1", func(r *store.Record) {
			running("1.0")(r)
			placeIn(2, rollout.Written)(r)
			r.Oldest, r.SeenAt, r.DueAt = 2, noon, noon.Add(time.Hour)
			saved = *r.Device
		})
		same(t, "touched", touched, store.Touched{Devices: ids{"gw-1"}, Campaigns: []rollout.ID{2}, Needs: true})
		same(t, "touched by no change", db.edit(noon, "gw-1", func(*store.Record) {}), store.Touched{})
		db.read(func(tx store.Tx) {
			records := get(store.Records(tx, "gw-1", "gw-1", "unknown"))(t)
			same(t, "records", len(records), 1)
			same(t, "the device", *records["gw-1"].Device, saved)
		})
	})
}

func TestSeenAtOnlyMovesOn(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		db.edit(noon, "gw-1", running("1.0"))
		db.write(func(tx store.Tx) error {
			return errors.Join(tx.MarkSeen(noon, ids{"gw-1", "unknown"}), tx.MarkSeen(noon.Add(-time.Hour), ids{"gw-1"}))
		})
		db.read(func(tx store.Tx) {
			same(t, "seen at", get(store.Records(tx, "gw-1"))(t)["gw-1"].SeenAt, noon)
			same(t, "devices", get(store.CountDevices(tx))(t), 1)
		})
	})
}

func TestListsAndSumsFollowEachChange(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		label := func(site string) func(*store.Record) {
			return func(r *store.Record) { r.AssignedLabels = map[string]string{"site": site} }
		}
		ahead := rollout.Evidence{Kind: statement.KindIntent, Epoch: "e1", Generation: 9}
		for _, id := range (ids{"A_1", "b-2", "c-3", "d-4"}) {
			db.edit(noon, id, running("1.0"))
			db.edit(noon, id, label("lyon"))
		}
		db.edit(noon, "unseen", label("porto"))
		db.edit(noon, "A_1", label("porto"))
		db.edit(noon, "b-2", running("2.0"))
		db.edit(noon, "c-3", func(r *store.Record) { r.Silent, r.Ahead, r.LastFreezeHeard = true, &ahead, noon })
		db.edit(noon, "d-4", func(r *store.Record) { r.Revoked = true })
		db.read(func(tx store.Tx) {
			selector := func(text string) rollout.Selector { return get(rollout.ParseSelector(text))(t) }
			for what, c := range map[string]struct {
				filter store.DeviceFilter
				want   ids
			}{
				"a label":          {store.DeviceFilter{Selector: selector("site=lyon")}, ids{"b-2", "c-3", "d-4"}},
				"two terms":        {store.DeviceFilter{Selector: selector("site!=lyon, version=1.0|2.0")}, ids{"A_1"}},
				"part of an id":    {store.DeviceFilter{Search: "a_"}, ids{"A_1"}},
				"a condition":      {store.DeviceFilter{Condition: rollout.ConditionSteady}, ids{"A_1", "b-2"}},
				"needs attention":  {store.DeviceFilter{Attention: true}, ids{"c-3"}},
				"ahead, with more": {store.DeviceFilter{Ahead: true, Selector: selector("site=lyon")}, ids{"c-3"}},
			} {
				same(t, what, get(tx.FindDevices(c.filter, "", 9))(t), c.want)
			}
			same(t, "a page", get(tx.FindDevices(store.DeviceFilter{}, "A_1", 2))(t), ids{"b-2", "c-3"})
			same(t, "candidates", get(tx.Candidates(selector("id!=A_1|c-3")))(t), []rollout.Candidate{{ID: "b-2", Version: "2.0"}, {ID: "unseen", Unseen: true}})
			same(t, "versions", get(store.CountVersions(tx))(t), []store.Count[string]{{"1.0", 3}, {"", 1}, {"2.0", 1}})
			same(t, "conditions", get(store.CountConditions(tx))(t), map[rollout.Condition]int{"steady": 2, "silent": 1, "revoked": 1, "unseen": 1})
			same(t, "domains", get(store.CountDomains(tx))(t), []store.Count[statement.Domain]{{statement.Domain{Authority: "acme", Epoch: "e1"}, 3}})
			same(t, "holdings", get(store.CountHoldings(tx))(t), []store.Count[rollout.Evidence]{{ahead, 1}})
			same(t, "heard", get(store.CountHeard(tx, rollout.Freeze{Since: noon}))(t), 1)
		})
	})
}

func TestAQuestionKeepsItsTimeUntilItIsGone(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		behind := func(text string) func(*store.Record) {
			return func(r *store.Record) { r.Behind = &rollout.Behind{Text: text} }
		}
		db.edit(noon, "a", behind("first"))
		db.edit(noon, "b", behind("first"))
		db.edit(noon, "c", behind("first"))
		db.edit(noon.Add(time.Hour), "a", behind("second"))
		db.edit(noon.Add(time.Hour), "a", func(r *store.Record) { r.Claims = []rollout.Claim{{Credential: digest.Of(nil)}} })
		db.edit(noon, "b", func(r *store.Record) { r.Behind = nil })
		db.read(func(tx store.Tx) {
			all := get(tx.Queue("", store.QueueCursor{}, 9))(t)
			var lines []string
			for _, item := range all {
				lines = append(lines, fmt.Sprint(item.Device, " ", item.Question, " ", item.Since.Hour()))
			}
			same(t, "the queue", lines, []string{"a behind 12", "a claim 13", "c behind 12"})
			same(t, "the text", all[0].Text, "second")
			same(t, "a page", get(tx.Queue("", all[0].Cursor(), 1))(t), all[1:2])
			same(t, "one kind", get(tx.Queue(rollout.QuestionBehind, all[0].Cursor(), 9))(t), all[2:])
			same(t, "one device", get(tx.QueueOf("a"))(t), all[:2])
			same(t, "counts", get(store.CountQuestions(tx))(t), map[rollout.Question]int{rollout.QuestionBehind: 2, rollout.QuestionClaim: 1})
		})
	})
}

func TestATimelineKeepsItsNewestEvents(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		for _, count := range []int{1099, 2} {
			db.edit(noon, "gw-1", func(r *store.Record) { r.Events = slices.Repeat([]store.Event{{At: noon, Repeats: count}}, count) })
		}
		db.read(func(tx store.Tx) {
			all := get(tx.Timeline("gw-1", newest, 2000))(t)
			same(t, "the newest and the oldest", [2]int64{all[0].Number, all[len(all)-1].Number}, [2]int64{1101, 101})
			same(t, "a page", get(tx.Timeline("gw-1", 1101, 1))(t), []store.Numbered[store.Event]{{1100, store.Event{At: noon, Repeats: 2}}})
		})
	})
}

func TestAReconcileStaysIssued(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		command := statement.Reconcile{Device: "gw-1", Nonce: "nonce"}
		db.edit(noon, "gw-1", func(r *store.Record) { r.Commands.Reconcile = &command })
		db.edit(noon, "gw-1", func(r *store.Record) { r.Commands.Reconcile = nil })
		db.read(func(tx store.Tx) {
			same(t, "the one saved", get(tx.Issued(digest.Of(rollout.Payload(command))))(t), true)
			same(t, "another", get(tx.Issued(digest.Of(nil)))(t), false)
		})
	})
}
