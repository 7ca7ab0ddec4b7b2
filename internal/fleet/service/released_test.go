package service_test

import (
	"flag"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/wire/protocol"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

// releasedSchemas counts those that can no longer change. Raise it with a release, and run with -write-fixture testdata/schema-N.
const releasedSchemas = 1

var writeFixture = flag.String("write-fixture", "", "save a new fleet in this directory, as the fixture of a new schema")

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
	same(t, "fixtures, one for each released schema", len(paths), releasedSchemas)
	if sqlstore.LatestSchema() > releasedSchemas+1 {
		t.Errorf("a release adds one schema at most: if schema %d has been released, count it and save its fixture", releasedSchemas+1)
	}
	for _, path := range paths {
		for _, database := range []string{"", fleettest.Postgres(t)} {
			var want fixture
			rigtest.Must(t, json.Unmarshal(get(os.ReadFile(path))(t), &want))
			f := restore(t, filepath.Dir(path), database)
			same(t, path, encode(t, contentsOf(t, f)), encode(t, want.Contents))
			// If the upgrade missed an intent or changed its bytes, these devices would prove a restore.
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
