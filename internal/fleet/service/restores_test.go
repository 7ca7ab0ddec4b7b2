package service_test

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/fleet"
	"pawl/internal/fleet/authority"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/server"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

var writeFixture = flag.String("write-fixture", "", "save a new fleet in this directory, as the fixture of a new schema")

// populate gives a fleet a row in every table.
func populate(t *testing.T, f *fleettest.Fleet) []*fleettest.Puppet {
	puppets := f.Puppets(4)
	first := f.Launch("2.0", fleet.Spec{})
	for _, p := range told(puppets, first.Generation) {
		p.Reach(protocol.Confirmed, "2.0").Sync()
	}
	f.HandOver()
	second := f.Launch("3.0", fleet.Spec{Waves: []int{50, 100}, Transition: "spring", FromVersions: []string{"2.0"}})
	told(puppets, second.Generation)[0].Reach(protocol.Written, "3.0").Doubt("calibrate").Sync()
	lost := f.NewPuppet("lost", nil)
	lost.Status.Reconciling, lost.Status.Nonce = true, new(statement.Nonce("nonce"))
	rigtest.Must(t, lost.Enrol(f.EnrolmentToken))
	lost.Sync()
	return puppets
}

// contents is what operators can read of a fleet, apart from what a restore or the time of day changes.
type contents struct {
	Devices   map[statement.DeviceID]deviceContents
	Campaigns map[string]fleet.Tally
	Bundles   map[string]string
	Queue     []fleet.QueueItem
	Tokens    []fleet.Token
	Audit     []fleet.AuditEntry
}

type deviceContents struct {
	Labels      map[string]string
	Fingerprint string
	Status      *protocol.Status
	Timeline    []fleet.Event
}

func contentsOf(t *testing.T, f *fleettest.Fleet) contents {
	ctx := t.Context()
	c := contents{
		Devices: map[statement.DeviceID]deviceContents{}, Campaigns: map[string]fleet.Tally{}, Bundles: map[string]string{},
		Queue: get(f.Queue.List(ctx, admin, fleet.QueueQuery{}))(t).Items, Tokens: get(f.Tokens.List(ctx, admin))(t).Items,
		Audit: get(f.Audit(ctx, admin, fleet.AuditQuery{Search: "campaign."}))(t).Items,
	}
	for i := range c.Tokens {
		c.Tokens[i].Suspended = false
	}
	for _, id := range find(t, f, fleet.DeviceQuery{}) {
		detail := get(f.Devices.Get(ctx, admin, id))(t)
		c.Devices[id] = deviceContents{detail.Labels, detail.Fingerprint, detail.Status, get(f.Devices.Timeline(ctx, admin, id, fleet.Paging{}))(t).Items}
	}
	for _, each := range get(f.Campaigns.List(ctx, admin, fleet.CampaignQuery{}))(t).Items {
		c.Campaigns[each.Name] = each.Total
	}
	for _, each := range get(f.Bundles.List(ctx, admin, fleet.Paging{}))(t).Items {
		file, _, err := f.Bundles.Content(ctx, admin, each.Name)
		c.Bundles[each.Name] = string(get(io.ReadAll(get(file, err)(t)))(t))
		file.Close()
	}
	return c
}

func restore(t *testing.T, backup, database string) *fleettest.Fleet {
	into := datadir.Options{Data: t.TempDir(), Database: database}
	get(datadir.Restore(t.Context(), backup, into, false))(t)
	return fleettest.StartWith(t, server.Options{Options: into})
}

func TestABackupOfEitherDatabaseRestoresIntoTheOther(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f, backup, other := fleettest.Start(t, database), t.TempDir(), ""
		if database == "" {
			other = fleettest.Postgres(t)
		}
		populate(t, f)
		get(datadir.Backup(t.Context(), f.Options.Options, backup))(t)
		restored := restore(t, backup, other)
		same(t, "the contents", contentsOf(t, restored), contentsOf(t, f))
		same(t, "the state of a campaign", restored.Show("release-3.0").State, rollout.Paused)
		same(t, "resuming it", fleettest.Refusal(restored.Campaigns.Resume(t.Context(), admin, "release-3.0", fleet.ResumeRequest{})), reason.FleetFrozen)
		same(t, "a restore over a fleet", fleettest.Refusal(datadir.Restore(t.Context(), backup, f.Options.Options, false)), reason.WrongState)
		same(t, "a backup over a live database", fleettest.Refusal(datadir.Backup(t.Context(), restored.Options.Options, liveDir(f, restored))), reason.BadDatabase)
	})
}

// liveDir is the data directory of whichever fleet is on SQLite.
func liveDir(a, b *fleettest.Fleet) string {
	if a.Options.Database == "" {
		return a.Options.Data
	}
	return b.Options.Data
}

// fixture is what was true of a stored fleet when it was saved.
type fixture struct {
	Contents contents
	Devices  []fixtureDevice
}

type fixtureDevice struct {
	Credential protocol.Credential
	Report     protocol.Report
}

// Each directory in testdata is a backup that a release made, with keys of its own. None may ever change.
func TestEveryReleasedDatabaseOpensWhole(t *testing.T) {
	if *writeFixture != "" {
		saveFixture(t, *writeFixture)
	}
	paths := get(filepath.Glob("testdata/schema-*/fixture.json"))(t)
	same(t, "fixtures, one for each migration", len(paths), len(get(os.ReadDir("../store/sqlstore/migrations"))(t)))
	for _, path := range paths {
		for _, database := range []string{"", fleettest.Postgres(t)} {
			var want fixture
			rigtest.Must(t, json.Unmarshal(get(os.ReadFile(path))(t), &want))
			f := restore(t, filepath.Dir(path), database)
			same(t, path, encode(t, contentsOf(t, f)), encode(t, want.Contents))
			// Intents are not stored. If their encoding changed, these devices would prove a restore.
			for _, device := range want.Devices {
				(&fleettest.Puppet{Fleet: f, Credential: device.Credential, Report: device.Report}).Sync()
			}
			review := get(f.Authority.Review(t.Context(), admin))(t)
			same(t, "devices heard and ahead", [2]int{review.Heard, review.Ahead}, [2]int{4, 0})
		}
	}
}

func encode[Value any](t *testing.T, value Value) string {
	return string(get(json.Marshal(value, json.Deterministic(true), jsontext.WithIndent(" ")))(t))
}

func saveFixture(t *testing.T, dir string) {
	f := fleettest.Start(t, "")
	var saved fixture
	for _, p := range populate(t, f) {
		saved.Devices = append(saved.Devices, fixtureDevice{p.Credential, p.Report})
	}
	saved.Contents = contentsOf(t, f)
	get(datadir.Backup(t.Context(), f.Options.Options, dir))(t)
	rigtest.Must(t, os.WriteFile(filepath.Join(dir, "fixture.json"), get(json.Marshal(saved, json.Deterministic(true)))(t), 0o644))
}

func TestOnlyTheAuthoritysOwnSignatureProvesARestore(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		signer, dir := authority.New("acme", authority.NewKey(), authority.NewKey()), t.TempDir()
		rigtest.Must(t, signer.Save(dir))
		f := fleettest.StartWith(t, server.Options{Options: datadir.Options{Database: database}, AuthorityDir: dir})
		f.Root = signer.Root
		p := f.Puppet("gw-1", nil)
		frozen := func(said statement.Statement, by authority.Authority) bool {
			if p.Proof = (protocol.Proof{Mark: get(statement.Sign(said, by.Signing))(t).Compact}); said.Kind() == statement.KindHandover {
				p.Proof = protocol.Proof{Handover: get(statement.Sign(said, by.Root))(t).Compact}
			}
			p.Sync()
			return get(f.Authority.Review(t.Context(), admin))(t).Freeze != nil
		}
		unknown := func() statement.Intent {
			domain := get(f.Authority.Trust(t.Context(), admin))(t).Domain
			return statement.Intent{Domain: domain, Generation: 1000, Scope: statement.Scope{All: true}, Action: statement.None}
		}
		stranger := authority.New("acme", authority.NewKey(), authority.NewKey())
		p.Status.Desired = &protocol.Desired{Generation: 1000, Action: statement.None}
		same(t, "a stranger's intent", frozen(unknown(), stranger), false)
		same(t, "a stranger's handover", frozen(statement.Handover{From: signer.Trust.Domain, To: stranger.Trust, Scope: statement.Scope{All: true}}, stranger), false)
		same(t, "the authority's intent", frozen(unknown(), signer), true)

		f.HandOver()
		p.Sync()
		same(t, "an intent by the key that was rotated out", frozen(unknown(), signer), false)
	})
}

func TestAHandoverNeedsTheRootKeyAndEveryEpoch(t *testing.T) {
	f := fleettest.Start(t, "")
	draft := get(f.Authority.DraftHandover(t.Context(), admin, fleet.DraftRequest{}))(t)
	complete := func(signed fleet.SignedHandovers) reason.Code {
		return fleettest.Refusal(f.Authority.CompleteHandover(t.Context(), admin, signed))
	}
	same(t, "by another key", complete(fleettest.SignHandovers(t, draft, authority.NewKey())), reason.BadRequest)
	same(t, "with no statement", complete(fleet.SignedHandovers{}), reason.WrongState)
	signed := fleettest.SignHandovers(t, draft, f.Root)
	same(t, "by the root", complete(signed), fleettest.Accepted)
	same(t, "again, after a lost answer", complete(signed), fleettest.Accepted)
}

func TestAKeyRotationOnAnOlderDatabaseRevivesNoCampaign(t *testing.T) {
	f := fleettest.Start(t, "")
	p := f.Puppet("gw-1", nil)
	f.Launch("2.0", fleet.Spec{})
	f.Stop()
	older := f.Options
	older.Data = t.TempDir()
	rigtest.Must(t, os.CopyFS(older.Data, os.DirFS(f.Options.Data)))
	p.Fleet = fleettest.StartWith(t, f.Options)
	p.Fleet.Launch("3.0", fleet.Spec{})
	p.Sync().Reach(protocol.Confirmed, "3.0").Sync()

	p.Fleet, p.Told = fleettest.StartWith(t, older), nil
	p.Fleet.Root = f.Root
	p.Fleet.HandOver()
	if told := p.Sync().Told; len(told) != 1 || told[0].Kind() != statement.KindHandover {
		t.Errorf("the device was told %+v", told)
	}
}

// unseenInBackup returns a restored fleet, in a new epoch and with release 2.0 resumed.
// Its backup had only listed the device, which has since taken release 3.0.
func unseenInBackup(t *testing.T) (*fleettest.Fleet, *fleettest.Puppet) {
	f, backup := fleettest.Start(t, ""), t.TempDir()
	get(f.Devices.Import(t.Context(), admin, strings.NewReader("id\ngw-1\n")))(t)
	f.Launch("2.0", fleet.Spec{})
	get(datadir.Backup(t.Context(), f.Options.Options, backup))(t)
	f.Launch("3.0", fleet.Spec{})
	p := f.Puppet("gw-1", map[string]string{"ring": "pinned"}).Reach(protocol.Confirmed, "3.0").Sync()
	p.Fleet, p.Told = restore(t, backup, ""), nil
	p.Fleet.Root = f.Root
	p.Fleet.HandOver()
	get(p.Fleet.Campaigns.Resume(t.Context(), admin, "release-2.0", fleet.ResumeRequest{}))(t)
	rigtest.Must(t, p.Enrol(f.EnrolmentToken))
	return p.Fleet, p
}

func TestADeviceThatTheBackupNeverSawGetsOnlyWhatSelectsIt(t *testing.T) {
	// The first new campaign has the generation of the device's lost mark, and the second a higher one.
	for _, versions := range [][]string{{"4.0"}, {"4.0", "5.0"}} {
		t.Run(strings.Join(versions, ","), func(t *testing.T) {
			f, p := unseenInBackup(t)
			for _, version := range versions {
				f.Launch(version, fleet.Spec{Selector: "ring!=pinned"})
			}
			if told := p.Sync().Told; len(told) != 1 || told[0].Kind() != statement.KindHandover {
				t.Errorf("the device was told %+v", told)
			}
		})
	}
}

func TestARestoreDropsTheDraftOfAFrozenBackup(t *testing.T) {
	f, first, second := fleettest.Start(t, ""), t.TempDir(), t.TempDir()
	p := f.Puppet("gw-1", nil)
	get(datadir.Backup(t.Context(), f.Options.Options, first))(t)
	p.Fleet = restore(t, first, "")
	p.Sync()
	signed := fleettest.SignHandovers(t, get(p.Fleet.Authority.DraftHandover(t.Context(), admin, fleet.DraftRequest{}))(t), f.Root)
	get(datadir.Backup(t.Context(), p.Fleet.Options.Options, second))(t)
	spoken := get(p.Fleet.Authority.CompleteHandover(t.Context(), admin, signed))(t).Epoch

	again := restore(t, second, "")
	heard := get(again.Authority.Review(t.Context(), admin))(t).Heard
	again.Root = f.Root
	again.HandOver()
	same(t, "whether the lost database's epoch is used again", get(again.Authority.Trust(t.Context(), admin))(t).Epoch == spoken, false)
	same(t, "devices heard since the restore", heard, 0)
}

func TestARetryFromTheBackupWaitsForAnOperator(t *testing.T) {
	f, backup := fleettest.Start(t, ""), t.TempDir()
	p, c := f.Puppet("gw-1", nil), f.Launch("2.0", fleet.Spec{})
	p.Sync().Reach(protocol.RolledBack, "2.0").Sync()
	get(f.Campaigns.Retry(t.Context(), admin, c.Name, fleet.Subset{}))(t)
	get(datadir.Backup(t.Context(), f.Options.Options, backup))(t)
	get(f.Campaigns.Cancel(t.Context(), admin, c.Name, fleet.Subset{}))(t)

	p.Fleet = restore(t, backup, "")
	p.Fleet.Root = f.Root
	p.Fleet.HandOver()
	same(t, "desired after the handover", p.Sync().Status.Desired, nil)
	get(p.Fleet.Campaigns.Retry(t.Context(), admin, c.Name, fleet.Subset{Devices: []statement.DeviceID{p.Device}}))(t)
	same(t, "devices told after a new retry", len(told([]*fleettest.Puppet{p}, c.Generation)), 1)
}
