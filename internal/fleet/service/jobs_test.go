package service_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// hookedStore calls a test inside transactions.
type hookedStore struct {
	store.Store
	// inWrite gets the number of the write since it was set.
	inWrite func(number int) error
	writes  int
	inAudit func()
}

func (s *hookedStore) Write(ctx context.Context, use func(store.Tx) error) error {
	return s.Store.Write(ctx, func(tx store.Tx) error {
		if s.inWrite != nil {
			s.writes++
			if err := s.inWrite(s.writes); err != nil {
				return err
			}
		}
		return use(tx)
	})
}

func (s *hookedStore) Read(ctx context.Context, use func(store.Tx) error) error {
	return s.Store.Read(ctx, func(tx store.Tx) error { return use(hookedTx{tx, s}) })
}

type hookedTx struct {
	store.Tx
	store *hookedStore
}

func (t hookedTx) Audit(filter store.AuditFilter, below int64, limit int) ([]store.Numbered[store.AuditEntry], error) {
	if t.store.inAudit != nil {
		t.store.inAudit()
	}
	return t.Tx.Audit(filter, below, limit)
}

// hookedFleet has a running campaign, called "next".
func hookedFleet(t *testing.T) (*fleettest.Fleet, *hookedStore) {
	db := &hookedStore{Store: get(sqlstore.Open(t.Context(), filepath.Join(t.TempDir(), "fleet.db")))(t)}
	t.Cleanup(func() { db.Close() })
	f := fleettest.Synchronous(t, db, 1)
	f.Puppet("gw-1", nil)
	info := fleet.BundleInfo{Version: "2.0", Compatible: fleettest.Compatible, SHA256: digest.Of([]byte("2.0"))}
	get(f.Bundles.Register(t.Context(), admin, fleet.RemoteBundle{BundleInfo: info, URL: "https://cdn.example/2.0", Size: 1}))(t)
	get(f.Campaigns.Create(t.Context(), admin, fleet.Spec{Name: "next", Bundle: info.SHA256, Selector: "id=gw-1"}))(t)
	return f, db
}

func listOf(devices int) string {
	var list strings.Builder
	list.WriteString("id,site\n")
	for i := range devices {
		fmt.Fprintf(&list, "listed-%05d,lyon\n", i)
	}
	return list.String()
}

func countDevices(t *testing.T, f *fleettest.Fleet) int {
	return get(f.Overview(t.Context(), admin))(t).Devices
}

func TestAPauseWaitsForOneBatchOfALongJob(t *testing.T) {
	t.Parallel()
	for name, job := range map[string]func(*testing.T, *fleettest.Fleet){
		"an import": func(t *testing.T, f *fleettest.Fleet) {
			list := strings.NewReader(strings.ReplaceAll(listOf(2000), "lyon", "porto"))
			same(t, "updated", get(f.Devices.Import(t.Context(), admin, list))(t).Updated, 2000)
		},
		"an assumption": func(t *testing.T, f *fleettest.Fleet) {
			request := fleet.AssumptionRequest{Effect: "calibrate", Verdict: statement.Done, Selector: "site=lyon", Reason: "the factory did"}
			same(t, "covered", get(f.Effects.Assume(t.Context(), admin, request))(t).Devices, 2000)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f, db := hookedFleet(t)
			get(f.Devices.Import(t.Context(), admin, strings.NewReader(listOf(2000))))(t)
			var (
				operator sync.WaitGroup
				seen     rollout.State
			)
			db.inWrite = func(number int) error {
				switch number {
				case 2:
					operator.Go(func() { _, _ = f.Campaigns.Pause(t.Context(), admin, "next", fleet.Seen{}) }) // Its effect is checked.
					rigtest.Eventually(t, "the pause to wait", func() bool { return f.WaitingWriters() == 1 })
				case 4:
					seen = f.Show("next").State
				}
				return nil
			}
			job(t, f)
			operator.Wait()
			same(t, "the campaign during the job's next batch", seen, rollout.Paused)
		})
	}
}

func TestAnImportChecksEveryRowBeforeItSavesAny(t *testing.T) {
	t.Parallel()
	f, _ := hookedFleet(t)
	full := map[string]string{}
	for i := range 32 {
		full[fmt.Sprint("key", i)] = "value"
	}
	get(f.Devices.Label(t.Context(), admin, "gw-1", fleet.LabelChange{Set: full}))(t)
	same(t, "a last row with a label too many", fleettest.Refusal(f.Devices.Import(t.Context(), admin, strings.NewReader(listOf(1200)+"gw-1,lyon\n"))), reason.BadDeviceList)
	same(t, "devices", countDevices(t, f), 1)
}

func TestAnImportThatFailsMidwaySaysHowFarItCame(t *testing.T) {
	t.Parallel()
	f, db := hookedFleet(t)
	db.inWrite = func(number int) error {
		if number == 3 {
			return store.Failure(errors.New("a secret path is full"))
		}
		return nil
	}
	_, err := f.Devices.Import(t.Context(), admin, strings.NewReader(listOf(1200)))
	same(t, "the refusal", *reason.Of(err), reason.Reason{
		Code: reason.StoppedMidway, Next: "import the same file again",
		Text: "the server failed, and its log says why; the first 1000 of 1200 devices are imported, those above line 1002",
	})
	same(t, "devices", countDevices(t, f), 1001)
	same(t, "traces", len(get(f.Audit(t.Context(), admin, fleet.AuditQuery{Search: "device.start-import"}))(t).Items), 1)
	same(t, "whether it can write", f.Load().CanWrite, false)
	same(t, "the same file again", get(f.Devices.Import(t.Context(), admin, strings.NewReader(listOf(1200))))(t), fleet.Imported{Added: 200, Unchanged: 1000, Labels: []string{"site"}})
	same(t, "whether it can write again", f.Load().CanWrite, true)
}

func TestLongReadsHoldUpNoStop(t *testing.T) {
	t.Parallel()
	f, db := hookedFleet(t)
	p := f.Puppet("gw-2", nil)
	var (
		readers sync.WaitGroup
		reading atomic.Int64
	)
	held, release := context.WithTimeout(t.Context(), rigtest.Timeout)
	defer readers.Wait()
	defer release()
	db.inAudit = func() { reading.Add(1); <-held.Done() }
	for range 3 * store.Readers {
		readers.Go(func() { _, _ = f.Audit(t.Context(), admin, fleet.AuditQuery{}) }) // Only its connection matters.
	}
	rigtest.Eventually(t, "the reads to begin", func() bool { return reading.Load() >= store.Readers/2 })
	by := get(f.Tokens.Authenticate(t.Context(), f.AdminToken, fleettest.Loopback))(t)
	get(f.Campaigns.Pause(t.Context(), by, "next", fleet.Seen{}))(t)
	p.Sync()
	rigtest.Must(t, f.Check(t.Context()))
	same(t, "whether the reads had to end first", held.Err(), nil)
}

func TestAListedCompatibleIsAnUpdateAndNoLabel(t *testing.T) {
	t.Parallel()
	f, db := hookedFleet(t)
	imports := func(list string) fleet.Imported {
		return get(f.Devices.Import(t.Context(), admin, strings.NewReader(list)))(t)
	}
	same(t, "a new device", imports("id,Compatible,site\ngw-2,Gateway Mk 1,lyon\n"), fleet.Imported{Added: 1, Labels: []string{"site"}})
	same(t, "another board", imports("id,compatible\ngw-2,Gateway Mk 2\n").Updated, 1)
	same(t, "the same board", imports("id,compatible\ngw-2,Gateway Mk 2\n").Unchanged, 1)
	same(t, "an empty cell", imports("id,compatible\ngw-2,\n").Unchanged, 1)
	for _, bad := range []string{"gw-2,a\ngw-2,b\n", "gw-2,a\x07b\n", "gw-2," + strings.Repeat("a", 5000)} {
		same(t, bad, fleettest.Refusal(f.Devices.Import(t.Context(), admin, strings.NewReader("id,compatible\n"+bad))), reason.BadDeviceList)
	}
	rigtest.Must(t, db.Read(t.Context(), func(tx store.Tx) error {
		device := get(store.Records(tx, "gw-2"))(t)["gw-2"]
		same(t, "its compatible", device.ListedCompatible, "Gateway Mk 2")
		same(t, "its labels", device.Labels(), map[string]string{"site": "lyon"})
		return nil
	}))
}
