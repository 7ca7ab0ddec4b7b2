package bundles_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"pawl/internal/fleet"
	"pawl/internal/fleet/bucket"
	"pawl/internal/fleet/datadir"
	"pawl/test/fleettest"
	"pawl/test/rig/rigtest"
)

func namesIn(t *testing.T, dir string) (names []string) {
	t.Helper()
	for _, entry := range fleettest.Get(os.ReadDir(dir))(t) {
		names = append(names, entry.Name())
	}
	return names
}

func titles(faults []datadir.Fault) (all string) {
	for _, fault := range faults {
		all += fault.Title
	}
	return all
}

// spoil damages every copy that a stopped server has of a version.
func (s site) spoil(b *fleettest.Bucket, version string, content []byte) {
	if b != nil {
		putObject(s.t, b, sumOf(version), content)
		return
	}
	write(s.t, fileIn(s.Options.Data, sumOf(version)), content)
	s.sql("UPDATE bundle_chunks SET content = $2 WHERE sha256 = $1 RETURNING 1", string(sumOf(version)), content)
}

func TestALaterBackupMendsOrNamesEachDamagedBundle(t *testing.T) {
	onEach(t, func(t *testing.T, options datadir.Options, b *fleettest.Bucket) {
		s, backup := serve(t, options), t.TempDir()
		for _, version := range []string{"2.0", "3.0", "4.0"} {
			s.Upload(version)
		}
		s.Stop()
		fleettest.Get(datadir.Backup(t.Context(), options, backup))(t)
		write(t, fileIn(backup, sumOf("2.0")), flipped(contentOf("2.0")))
		write(t, fileIn(backup, sumOf("3.0")), flipped(contentOf("3.0")))
		s.spoil(b, "3.0", flipped(contentOf("3.0")))
		s.spoil(b, "4.0", contentOf("4.0")[:100])

		copied := fleettest.Get(datadir.Backup(t.Context(), options, backup))(t)
		same(t, "replaced, missing and damaged on the server", fmt.Sprint(titles(copied.Replaced), " ", titles(copied.Missing), " ", titles(copied.DamagedOnServer)), "2.0 3.0 4.0")
		same(t, "the backup's files", len(namesIn(t, backup+"/bundles")), 2)
		for _, version := range []string{"2.0", "4.0"} {
			same(t, version+" is whole", bytes.Equal(fleettest.Get(os.ReadFile(fileIn(backup, sumOf(version))))(t), contentOf(version)), true)
		}
		checked := fleettest.Get(datadir.Check(t.Context(), options))(t)
		same(t, "whole and damaged by a check", [2]int{checked.Bundles, len(checked.Damaged)}, [2]int{1, 2})

		// A restore replaces the server's bad copy, takes its good one, and puts the lost one on record.
		s.spoil(b, "4.0", flipped(contentOf("4.0")))
		write(t, fileIn(backup, sumOf("2.0")), nil)
		same(t, "not restored", titles(fleettest.Get(datadir.Restore(t.Context(), backup, options, true))(t).Missing), "3.0")
		same(t, "damaged after the restore", titles(fleettest.Get(datadir.Check(t.Context(), options))(t).Damaged), "3.0")
	})
}

func TestABackupRestoresIntoEitherKindOfStorage(t *testing.T) {
	t.Parallel()
	s, backup := serve(t, datadir.Options{Bucket: fleettest.NewBucket(t).Options}), t.TempDir()
	p := s.Puppet("gw-1", nil)
	s.Upload("2.0")
	lacking := fleettest.Get(datadir.Backup(t.Context(), s.withBucket(bucket.Options{}), backup))(t).Missing
	same(t, "a backup with no bucket says so", len(lacking) == 1 && strings.Contains(lacking[0].Cause, "none is named"), true)
	fleettest.Get(datadir.Backup(t.Context(), s.options(), backup))(t)
	for _, into := range []datadir.Options{
		{}, {Database: fleettest.Postgres(t)}, {Database: fleettest.Postgres(t), Bucket: fleettest.NewBucket(t).Options},
	} {
		into.Data = t.TempDir()
		same(t, "not restored", titles(fleettest.Get(datadir.Restore(t.Context(), backup, into, false))(t).Missing), "")
		if into.Database != "" {
			into.Data = "" // It is another replica's.
		}
		restored := serve(t, into)
		same(t, "served", restored.serves(p, contentOf("2.0")), true)
		same(t, "in PostgreSQL", restored.chunks() > 0, into.Database != "" && into.Bucket.URL == "")
		restored.needs("2.0", "frozen")
	}
	same(t, "served from the backup itself", serve(t, datadir.Options{Data: backup}).serves(p, contentOf("2.0")), true)
}

func TestARestoredFleetRemovesNothingThatItDoesNotKnow(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBucket(t)
	s, backup := serve(t, datadir.Options{Bucket: b.Options}), t.TempDir()
	s.Upload("2.0")
	s.delete("2.0")
	fleettest.Get(datadir.Backup(t.Context(), s.options(), backup))(t)
	s.Upload("2.0")
	s.Upload("3.0")
	drill := datadir.Options{Data: t.TempDir(), Bucket: b.Options}
	fleettest.Get(datadir.Restore(t.Context(), backup, drill, false))(t)
	same(t, "unknown", len(fleettest.Get(datadir.Check(t.Context(), drill))(t).Unknown), 2)
	same(t, "the bucket's objects", len(b.Keys()), 2)
}

func TestADamagedDatabaseInABackupIsRefusedAndReplaced(t *testing.T) {
	t.Parallel()
	s, backup := serve(t, datadir.Options{}), t.TempDir()
	s.Upload("2.0")
	file := filepath.Join(backup, datadir.DatabaseFile)
	for _, harm := range []func([]byte) []byte{
		func(content []byte) []byte { return bytes.ReplaceAll(content, []byte(`"2.0"`), []byte(`"2.1"`)) },
		func(content []byte) []byte { return content[:len(content)/2] },
		func([]byte) []byte { return nil },
	} {
		fleettest.Get(datadir.Backup(t.Context(), s.options(), backup))(t)
		write(t, file, harm(fleettest.Get(os.ReadFile(file))(t)))
		_, err := datadir.Restore(t.Context(), backup, datadir.Options{Data: t.TempDir()}, false)
		refuses(t, err, "is damaged")
	}
	fleettest.Get(datadir.Backup(t.Context(), s.options(), backup))(t)
	_, err := datadir.Restore(t.Context(), backup, datadir.Options{Data: t.TempDir()}, false)
	rigtest.Must(t, err)
}

func TestARestoreKeepsTrackOfTheObjectOfAMovedBundle(t *testing.T) {
	t.Parallel()
	b := fleettest.NewBucket(t)
	s, backup := serve(t, datadir.Options{Bucket: b.Options}), t.TempDir()
	remote := fleet.RemoteBundle{URL: "https://127.0.0.1/2.0.raucb", Size: int64(len(contentOf("2.0")))}
	remote.SHA256 = s.Upload("2.0")
	fleettest.Get(s.Bundles.Register(t.Context(), admin, remote))(t)
	fleettest.Get(datadir.Backup(t.Context(), s.options(), backup))(t)
	into := datadir.Options{Data: t.TempDir(), Bucket: b.Options}
	fleettest.Get(datadir.Restore(t.Context(), backup, into, false))(t)
	same(t, "objects that no delete would free", len(fleettest.Get(datadir.Check(t.Context(), into))(t).Unknown), 0)
}
