package datadir_test

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/datadir"
	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/wire/reason"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func TestMain(m *testing.M) { fleettest.Main(m) }

// firstRelease copies a directory that the first release made.
func firstRelease(t *testing.T, name string) string {
	dir := t.TempDir()
	rigtest.Must(t, os.CopyFS(dir, os.DirFS(filepath.Join("../../../test/release/testdata/fleet", name))))
	return dir
}

func schemaOf(t *testing.T, dir string) int {
	db, schema, err := sqlstore.OpenAsIs(t.Context(), filepath.Join(dir, datadir.DatabaseFile))
	rigtest.Must(t, err)
	rigtest.Must(t, db.Close())
	return schema
}

func TestABackupMigratesNothing(t *testing.T) {
	t.Parallel()
	live, backup := datadir.Options{Data: firstRelease(t, "live")}, firstRelease(t, "backup")
	if copied := fleettest.Get(datadir.Backup(t.Context(), live, backup))(t); copied.Devices == 0 || copied.Campaigns == 0 || len(copied.MissingBundles) > 0 {
		t.Errorf("the backup has %+v", copied)
	}
	if got := fleettest.Refusal(datadir.Restore(t.Context(), backup, live, false)); got != reason.WrongState {
		t.Errorf("a restore over a fleet: %s", got)
	}
	if got := fleettest.Refusal(datadir.Backup(t.Context(), datadir.Options{Data: backup}, live.Data)); got != reason.BadDatabase {
		t.Errorf("a backup over a fleet: %s", got)
	}
	if got := [2]int{schemaOf(t, live.Data), schemaOf(t, backup)}; got != [2]int{1, 1} {
		t.Errorf("the live database and its backup have the schemas %v", got)
	}
	fleettest.Get(datadir.Restore(t.Context(), backup, datadir.Options{Data: t.TempDir(), Database: fleettest.Postgres(t)}, false))(t)
}

func TestNoCommandMigratesABackupInPlace(t *testing.T) {
	t.Parallel()
	backup := datadir.Options{Data: firstRelease(t, "backup")}
	content := func() []byte { return fleettest.Get(os.ReadFile(filepath.Join(backup.Data, datadir.DatabaseFile)))(t) }
	before := content()
	fleettest.Get(datadir.Restore(t.Context(), backup.Data, datadir.Options{Data: t.TempDir()}, false))(t)
	fleettest.Get(datadir.Backup(t.Context(), backup, t.TempDir()))(t)
	if !reason.Is(backup.CheckEmpty(t.Context()), reason.WrongState) {
		t.Error("a rebuild would take it")
	}
	if sqlstore.LatestSchema() > 1 && fleettest.Refusal(datadir.Open(t.Context(), backup)) != reason.BadDatabase {
		t.Error("a server would take it")
	}
	if !bytes.Equal(content(), before) {
		t.Error("the backup has changed")
	}
}

func TestAReplicaNoticesARestoreUnderIt(t *testing.T) {
	fleettest.OnBoth(t, func(t *testing.T, database string) {
		f, backup := fleettest.Start(t, database), t.TempDir()
		fleettest.Get(datadir.Backup(t.Context(), f.Options.Options, backup))(t)
		p := f.Puppet("gw-1", nil)
		f.Launch("2.0", fleet.Spec{})
		fleettest.Get(datadir.Restore(t.Context(), backup, f.Options.Options, true))(t)
		if overview := fleettest.Get(f.Overview(t.Context(), fleettest.Admin))(t); overview.Freeze == nil || len(overview.Campaigns) > 0 {
			t.Errorf("it shows %+v", overview)
		}
		if got := fleettest.Refusal(f.Links.Open(t.Context(), p.Credential)); got != reason.NotEnrolled {
			t.Errorf("a device that the backup lacks: %s", got)
		}
	})
}
