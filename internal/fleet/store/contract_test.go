package store_test

import (
	"errors"
	"math"
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"golang.org/x/sync/errgroup"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/memstore"
	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// The tests of this package are the contract of store.Store. Each runs on every implementation.

func TestMain(m *testing.M) { fleettest.Main(m) }

var (
	noon       = time.Date(2027, time.January, 4, 12, 0, 0, 0, time.UTC)
	errChanged = errors.New("the caller changed its mind")
)

const newest = math.MaxInt64

func get[Value any](value Value, err error) func(testing.TB) Value { return fleettest.Get(value, err) }

func same[Value any](t *testing.T, what string, got, want Value) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty(), cmpopts.IgnoreUnexported(rollout.Campaign{})); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

// database is an empty store, whose methods end the test on an error.
type database struct {
	store.Store
	t *testing.T
}

func open(t *testing.T, kind string) database {
	var db store.Store = new(memstore.Store)
	switch kind {
	case "sqlite":
		db = get(sqlstore.Open(t.Context(), filepath.Join(t.TempDir(), "fleet.db")))(t)
	case "postgres":
		db = get(sqlstore.Open(t.Context(), fleettest.Postgres(t)))(t)
	}
	t.Cleanup(func() { rigtest.Must(t, db.Close()) })
	return database{db, t}
}

func onEach(t *testing.T, test func(t *testing.T, db database)) {
	t.Parallel()
	for _, kind := range []string{"memory", "sqlite", "postgres"} {
		t.Run(kind, func(t *testing.T) { t.Parallel(); test(t, open(t, kind)) })
	}
}

func (db database) read(use func(store.Tx)) {
	db.t.Helper()
	rigtest.Must(db.t, db.Read(db.t.Context(), func(tx store.Tx) error { use(tx); return nil }))
}

func (db database) write(use func(store.Tx) error) {
	db.t.Helper()
	rigtest.Must(db.t, db.Write(db.t.Context(), use))
}

// edit changes a device, which is made if need be, and saves it at a time.
func (db database) edit(at time.Time, id statement.DeviceID, change func(*store.Record)) (touched store.Touched) {
	db.t.Helper()
	db.write(func(tx store.Tx) error {
		r := get(store.RecordsToChange(tx, id))(db.t)[id]
		if r == nil {
			r = store.NewRecord(rollout.NewDevice(id))
		}
		change(r)
		batch := get(store.Diff(r))(db.t)
		touched = batch.Touched()
		return tx.Save(at, batch)
	})
	return touched
}

func running(version string) func(*store.Record) {
	return func(r *store.Record) {
		r.Report = &protocol.Report{Status: protocol.Status{Authority: "acme", Epoch: "e1", Observed: protocol.Observed{Version: version}}}
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		err := db.Write(t.Context(), func(tx store.Tx) error {
			rigtest.Must(t, tx.AddAudit(store.AuditEntry{Action: "first"}))
			rigtest.Must(t, tx.SaveCampaign(&rollout.Campaign{ID: 1}))
			same(t, "entries that the writer sees", len(get(tx.Audit(store.AuditFilter{}, newest, 10))(t)), 1)
			return errChanged
		})
		same(t, "whether its error comes back", errors.Is(err, errChanged), true)
		db.read(func(tx store.Tx) {
			same(t, "entries and campaigns", len(get(tx.Audit(store.AuditFilter{}, newest, 10))(t))+len(get(tx.Campaigns())(t)), 0)
		})
	})
}

func TestAnErrorIsReturnedAtOnceAndEndsTheTransaction(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		token := store.Token{Name: "ci"}
		err := db.Write(t.Context(), func(tx store.Tx) error {
			rigtest.Must(t, tx.AddToken(token, "one"))
			same(t, "a second token of the name", reason.Is(tx.AddToken(token, "two"), reason.BadDatabase), true)
			same(t, "a query after that", fleettest.Refusal(tx.Tokens()), reason.BadDatabase)
			return nil
		})
		same(t, "the commit of a caller that ignored it", fleettest.Refusal(0, err), reason.BadDatabase)
		db.read(func(tx store.Tx) { same(t, "tokens", get(tx.Tokens())(t), nil) })
	})
}

func TestAReaderCannotWrite(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		err := db.Read(t.Context(), func(tx store.Tx) error { return tx.SaveCampaign(&rollout.Campaign{ID: 1}) })
		same(t, "the refusal", fleettest.Refusal(0, err), reason.BadDatabase)
	})
}

func TestAReaderSeesOneMoment(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		db.read(func(tx store.Tx) {
			same(t, "devices before", get(store.CountDevices(tx))(t), 0)
			db.edit(noon, "gw-1", running("1.0"))
			same(t, "devices after another's commit", get(store.CountDevices(tx))(t), 0)
		})
	})
}

func TestWritersTakeTurns(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		const writers = 20
		var group errgroup.Group
		for range writers {
			group.Go(func() error {
				return db.Write(t.Context(), func(tx store.Tx) error {
					head, err := tx.Head()
					return errors.Join(err, tx.Publish(head.Next(), store.Changes{}))
				})
			})
		}
		rigtest.Must(t, group.Wait())
		db.read(func(tx store.Tx) { same(t, "the last serial", get(tx.Head())(t).Serial, writers) })
	})
}

func TestChangesAddUpFromAKnownHead(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		heads := []store.Head{{}}
		for i, changes := range []store.Changes{{State: true}, {Devices: []statement.DeviceID{"a"}}, {Devices: []statement.DeviceID{"b"}}} {
			heads = append(heads, heads[i].Next())
			db.write(func(tx store.Tx) error { return tx.Publish(heads[i+1], changes) })
		}
		db.read(func(tx store.Tx) {
			same(t, "the head", get(tx.Head())(t), heads[3])
			changes, known, err := tx.ChangesSince(heads[1])
			same(t, "whether the first is known", get(known, err)(t), true)
			same(t, "the changes since", changes, store.Changes{Devices: []statement.DeviceID{"a", "b"}})
			_, known, err = tx.ChangesSince(heads[0].Next())
			same(t, "whether another commit with its serial is", get(known, err)(t), false)
		})
	})
}

func TestTheStateComesBackAsItWasSaved(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		db.read(func(tx store.Tx) { same(t, "whether a fleet exists", get(tx.Authority())(t).Exists(), false) })
		saved := store.Authority{State: rollout.AuthorityState{Trust: statement.Trust{Domain: statement.Domain{Epoch: "e1"}}, LastAtFreeze: 1}, SigningKey: "key"}
		first, bundle := &rollout.Campaign{ID: 1, State: rollout.Running}, rollout.Bundle{Artifact: statement.Artifact{SHA256: "ab"}, AddedAt: noon}
		db.write(func(tx store.Tx) error {
			return errors.Join(tx.SaveAuthority(saved), tx.SaveCampaign(&rollout.Campaign{ID: 2}), tx.SaveCampaign(first), tx.SaveBundle(bundle))
		})
		first.State, bundle.Name = rollout.Halted, "renamed"
		db.read(func(tx store.Tx) {
			same(t, "a change that was not saved", get(tx.Campaigns())(t)[0].State, rollout.Running)
		})
		db.write(func(tx store.Tx) error { return errors.Join(tx.SaveCampaign(first), tx.SaveBundle(bundle)) })
		db.read(func(tx store.Tx) {
			authority, state, err := store.LoadState(tx, new(rollout.FleetState))
			same(t, "the authority", get(authority, err)(t), saved)
			same(t, "campaigns", state.Campaigns, []*rollout.Campaign{first, {ID: 2}})
			same(t, "bundles", state.Bundles, map[digest.SHA256]rollout.Bundle{"ab": bundle})
		})
	})
}

func TestTokensAndSessionsAreFoundByTheirHashes(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		ci := store.Token{Name: "ci", Role: "enrol", Labels: map[string]string{"ring": "lab"}, CreatedAt: noon}
		session := store.Session{Hash: "browser", Token: "ci", ExpiresAt: noon.Add(time.Hour)}
		db.write(func(tx store.Tx) error {
			return errors.Join(tx.AddToken(ci, "hash"), tx.AddToken(store.Token{Name: "admin"}, "other"), tx.AddSession(session, noon))
		})
		ci.Uses = 1
		db.write(func(tx store.Tx) error { return tx.UpdateToken(ci) })
		db.read(func(tx store.Tx) {
			same(t, "all", get(tx.Tokens())(t), []store.Token{{Name: "admin"}, ci})
			same(t, "by name", get(tx.TokenNamed("ci"))(t), &ci)
			same(t, "by hash", get(tx.TokenWith("hash"))(t), &ci)
			same(t, "by another hash", get(tx.TokenWith("ci"))(t), nil)
			same(t, "by session", get(tx.TokenOfSession("browser", noon))(t), &ci)
			same(t, "by an expired one", get(tx.TokenOfSession("browser", session.ExpiresAt))(t), nil)
		})
		db.write(func(tx store.Tx) error { return tx.EndSession("browser") })
		db.read(func(tx store.Tx) { same(t, "by an ended one", get(tx.TokenOfSession("browser", noon))(t), nil) })
	})
}

func TestTheAuditLogIsSearchedNewestFirst(t *testing.T) {
	onEach(t, func(t *testing.T, db database) {
		entries := []store.AuditEntry{{At: noon, Actor: "CI", Subject: "100%"}, {Action: "device.label", Detail: "ci"}, {Actor: "ci", Subject: "100x"}}
		db.write(func(tx store.Tx) error {
			return errors.Join(tx.AddAudit(entries[0]), tx.AddAudit(), tx.AddAudit(entries[1:]...))
		})
		db.read(func(tx store.Tx) {
			type found = []store.Numbered[store.AuditEntry]
			same(t, "an actor", get(tx.Audit(store.AuditFilter{Actor: "cI"}, newest, 9))(t), found{{3, entries[2]}, {1, entries[0]}})
			same(t, "a per cent sign", get(tx.Audit(store.AuditFilter{Search: "0%"}, newest, 9))(t), found{{1, entries[0]}})
			same(t, "a page", get(tx.Audit(store.AuditFilter{}, 3, 1))(t), found{{2, entries[1]}})
		})
	})
}
