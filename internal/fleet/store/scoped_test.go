package store_test

import (
	"math"
	"testing"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/wire/statement"
)

// A store with only the lab's devices is the judge of one that also has others.
func TestWithinAScopeNoOtherDeviceExists(t *testing.T) {
	add := func(db database, site string) {
		for id, change := range map[string]func(*store.Record){
			"-steady":  running("1.0"),
			"-behind":  func(r *store.Record) { running("2.0")(r); r.Behind = &rollout.Behind{Text: "at " + site} },
			"-member":  placeIn(1, rollout.Pending),
			"-retired": func(r *store.Record) { r.Retired = true },
		} {
			db.edit(noon, statement.DeviceID(site+id), func(r *store.Record) {
				r.AssignedLabels = map[string]string{"site": site}
				change(r)
			})
		}
		db.write(func(tx store.Tx) error {
			return tx.AddAudit(store.AuditEntry{At: noon, Actor: "ada", Action: "device.label", Subject: site + "-steady"})
		})
	}
	answers := func(tx store.Tx) (all []any) {
		needs := get(store.CountNeeds(tx))(t)
		first, text, err := tx.FirstWith(needs[0].ID)
		return []any{
			needs, first, text, err, get(store.CountConditions(tx))(t), get(store.CountVersions(tx))(t), get(store.CountRetired(tx))(t), get(store.CountQuestions(tx))(t),
			get(tx.Queue("", store.QueueCursor{}, 9))(t), get(tx.Queue(rollout.QuestionBehind, store.QueueCursor{}, 9))(t), get(tx.QueueOf("depot-behind"))(t),
			get(tx.Members(store.MemberFilter{Campaign: 1}, "", 9))(t), get(tx.Audit(store.AuditFilter{}, math.MaxInt64, 9))(t), len(get(tx.Devices("depot-steady", "lab-steady"))(t)),
			get(tx.FindDevices(store.DeviceFilter{WithRetired: true}, "", 9))(t), get(tx.Candidates(nil))(t),
		}
	}
	onEach(t, func(t *testing.T, db database) {
		var alone []any
		add(db, "lab")
		db.read(func(tx store.Tx) { alone = answers(tx) })
		add(db, "depot")
		for _, scope := range []string{"site=lab", "site!=depot"} {
			db.read(func(tx store.Tx) { same(t, scope, answers(store.Within(tx, get(rollout.ParseScope(scope))(t))), alone) })
		}
	})
}
