package store_test

import (
	"fmt"
	"testing"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
	"pawl/test/rig/rigtest"
)

func placeIn(campaign rollout.ID, progress rollout.Progress) func(*store.Record) {
	return func(r *store.Record) {
		r.Campaign, r.Floor = campaign, campaign
		r.Members[campaign] = rollout.Member{Campaign: campaign, Device: r.ID, Wave: 1, Progress: progress, Released: true}
	}
}

func spell(members []rollout.Member) (lines []string) {
	for _, m := range members {
		lines = append(lines, fmt.Sprint(m.Device, " ", m.Progress))
	}
	return lines
}

func TestAWaveTakesItsDevicesFromOlderCampaignsOnly(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		db.edit(noon, "accepted", placeIn(1, rollout.Accepted))
		db.edit(noon, "installing", placeIn(1, rollout.Installing))
		db.edit(noon, "later", placeIn(1, rollout.Accepted))
		db.edit(noon, "newer", placeIn(3, rollout.Released))
		db.edit(noon, "revoked", func(r *store.Record) { r.Revoked = true })
		db.write(func(tx store.Tx) error {
			rigtest.Must(t, tx.AddMembers(2, []ids{{"revoked", "newer", "installing", "accepted"}, {"later"}}))
			same(t, "touched", get(tx.Release(2, 1))(t), store.Touched{Devices: ids{"accepted", "installing"}, Campaigns: []rollout.ID{1, 2}})
			return nil
		})
		db.read(func(tx store.Tx) {
			members := func(filter store.MemberFilter, after statement.DeviceID, limit int) []string {
				return spell(get(tx.Members(filter, after, limit))(t))
			}
			same(t, "the older", members(store.MemberFilter{Campaign: 1}, "", 9), []string{"accepted dropped", "installing installing", "later accepted"})
			same(t, "the wave", members(store.MemberFilter{Campaign: 2, Wave: 1}, "", 9), []string{"accepted released", "installing released", "newer dropped", "revoked dropped"})
			same(t, "a page of two steps", members(store.MemberFilter{Campaign: 2, Progress: []rollout.Progress{rollout.Dropped, rollout.Pending}}, "a", 2), []string{"later pending", "newer dropped"})
			same(t, "no step", members(store.MemberFilter{Campaign: 2, Progress: []rollout.Progress{}}, "", 9), nil)
			same(t, "among some", spell(get(tx.MembersAmong([]rollout.ID{3, 4}, ids{"newer", "later"}))(t)), []string{"newer released"})
			same(t, "tallies", get(tx.Tallies(1, 2, 4))(t), map[rollout.ID]rollout.Tallies{
				1: {1: {rollout.Dropped: 1, rollout.Installing: 1, rollout.Accepted: 1}},
				2: {1: {rollout.Released: 2, rollout.Dropped: 2}, 2: {rollout.Pending: 1}},
			})
			r := get(store.Records(tx, "accepted"))(t)["accepted"]
			same(t, "a released device's floor", r.Floor, 2)
			same(t, "its place", r.Member(), rollout.Member{Campaign: 2, Device: "accepted", Wave: 1, Progress: rollout.Released, Released: true})
		})
	})
}

func TestSilenceCountsOnlyWhileTheServerListened(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		for id, timeout := range map[statement.DeviceID]time.Duration{"hour": time.Hour, "for ever": 0} {
			db.edit(noon, id, func(r *store.Record) {
				r.SeenAt, r.Members[1] = noon, rollout.Member{Campaign: 1, Device: id, Wave: 1, Progress: rollout.Written, SilenceTimeout: timeout}
			})
		}
		db.read(func(tx store.Tx) {
			overdue := func(now, listeningSince time.Duration) []string {
				return spell(get(tx.Overdue(noon.Add(now), noon.Add(listeningSince), 9))(t))
			}
			same(t, "at the timeout", overdue(time.Hour, -time.Hour), nil)
			same(t, "past it", overdue(time.Hour+time.Second, -time.Hour), []string{"hour written"})
			same(t, "after an outage", overdue(2*time.Hour, time.Hour), nil)
		})
	})
}
