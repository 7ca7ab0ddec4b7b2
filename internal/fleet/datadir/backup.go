package datadir

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// A backup is a data directory: a SQLite file and the bundles, whichever
// database it came from. A mark in it freezes any server that opens it.

// Copied describes a backup that was made or restored.
type Copied struct {
	statement.Domain
	BackedUpAt time.Time `json:"backed_up_at"`
	Devices    int       `json:"devices"`
	Campaigns  int       `json:"campaigns"`
	Bundles    int       `json:"bundles"`
	// MissingBundles are those that the fleet serves itself and that were not there to copy. Missing says why.
	MissingBundles []string `json:"missing_bundles"`
	Missing        []Fault  `json:"missing,omitempty"`
	// Replaced were damaged in an earlier backup, and have been copied again.
	Replaced []Fault `json:"replaced,omitempty"`
	// DamagedOnServer are whole in the backup alone.
	DamagedOnServer []Fault `json:"damaged_on_server,omitempty"`
}

// Backup copies a running or a stopped fleet into dir. The database of an earlier backup there is
// replaced only by a whole one. Its bundles are read, and copied again only if they are damaged.
func Backup(ctx context.Context, from Options, dir string) (copied Copied, err error) {
	named, err := from.bucket()
	if err := cmp.Or(from.check(), from.CheckExists(), err); err != nil {
		return copied, err
	}
	// An older server may be running on it, and may have to restore the backup: both keep their schema.
	source, schema, err := sqlstore.OpenAsIs(ctx, from.address())
	if err != nil {
		return copied, err
	}
	defer source.Close()
	if schema == 0 {
		return copied, store.ErrNoFleet
	}
	unlock, err := takeBackupDir(ctx, dir)
	if err != nil {
		return copied, err
	}
	defer unlock()
	scratch, err := newScratch(dir)
	if err != nil {
		return copied, err
	}
	defer scratch.discard()
	file := filepath.Join(scratch.Name(), DatabaseFile)
	if err := writeBackup(ctx, source, schema, file); err != nil {
		return copied, err
	}
	readable, err := openUpToDate(ctx, file, schema)
	if err != nil {
		return copied, err
	}
	copied, bundles, err := describe(ctx, readable)
	if err == nil {
		err = copied.backUpBundles(ctx, readable, bundles, newBundleStore(from, source, named), backupFiles(dir))
	}
	if err = cmp.Or(err, readable.Close()); err != nil {
		return copied, err
	}
	if err := replaceDatabase(dir, file); err != nil {
		return copied, err
	}
	return copied, removeDeleted(ctx, bundles, backupFiles(dir))
}

// takeBackupDir keeps other backups out of a directory, unless it holds a database that is no backup.
func takeBackupDir(ctx context.Context, dir string) (unlock func(), err error) {
	if _, err := os.Stat(filepath.Join(dir, DatabaseFile)); err == nil {
		// Only a backup has a checksum, and one in which no fleet can be found is there to be replaced.
		if present, _, _ := (Options{Data: dir}).peek(ctx); present.Exists() || !hasChecksum(dir) {
			if err := checkIsBackup(ctx, dir); err != nil {
				return nil, err
			}
		}
	}
	if err := makeBundleDir(dir); err != nil {
		return nil, err
	}
	held, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if errors.Is(unix.Flock(int(held.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return nil, errors.Join(reason.WrongState.Because("another backup is writing to %s", dir).Then("wait for it to end"), held.Close())
	}
	return func() { _ = held.Close() }, nil
}

func writeBackup(ctx context.Context, source *sqlstore.Store, schema int, file string) error {
	target, err := sqlstore.OpenAt(ctx, file, schema)
	if err != nil {
		return err
	}
	if err = target.ReplaceWith(ctx, source); err == nil {
		err = target.MarkAsBackup(ctx, time.Now())
	}
	return cmp.Or(err, target.Close()) // Closing folds the write-ahead log into the file.
}

// openUpToDate opens a SQLite file or, if that would migrate it, a copy beside it.
func openUpToDate(ctx context.Context, file string, schema int) (*sqlstore.Store, error) {
	if schema == sqlstore.LatestSchema() {
		return sqlstore.Open(ctx, file)
	}
	if err := copyFile(file, file+".migrated"); err != nil {
		return nil, err
	}
	return sqlstore.Open(ctx, file+".migrated")
}

// Restore copies a backup into a database, frozen. Only with replace may that hold a fleet already.
func Restore(ctx context.Context, dir string, into Options, replace bool) (copied Copied, err error) {
	named, err := into.bucket()
	if err == nil && named != nil {
		err = named.Check(ctx)
	}
	if err := cmp.Or(into.check(), err); err != nil {
		return copied, err
	}
	// The backup is left as it is: its copy is migrated and frozen, and then copied on in one commit.
	scratch, err := newScratch(into.Data)
	if err != nil {
		return copied, err
	}
	defer scratch.discard()
	staged, err := stageBackup(ctx, dir, scratch.Name())
	if err != nil {
		return copied, err
	}
	defer staged.Close()
	present, _, err := into.peek(ctx)
	if err != nil {
		return copied, err
	}
	if present.Exists() && !replace {
		return copied, reason.WrongState.Because("the database holds fleet %s, and a restore would replace it", present.State.Trust.Domain).Then("back it up, then add --replace")
	}
	target, err := into.open(ctx)
	if err != nil {
		return copied, err
	}
	defer target.Close()
	kept := newBundleStore(into, target, named)
	// A running server would take content that is not on record yet for the remains of an upload.
	unlock, err := kept.lockRange(ctx, 0, lastLock)
	if err != nil {
		return copied, err
	}
	defer unlock()
	copied, bundles, err := describe(ctx, staged)
	if err != nil {
		return copied, err
	}
	if err := copied.restoreBundles(ctx, staged, bundles, backupFiles(dir), kept); err != nil {
		return copied, err
	}
	if err := target.ReplaceWith(ctx, staged); err != nil {
		return copied, err
	}
	unsettled, _ := kept.files.sumsWith(unsettledSuffix) // What this leaves, a server takes.
	for _, sum := range unsettled {
		_ = kept.settle(ctx, sum, nil)
	}
	return copied, nil
}

// stageBackup opens a frozen copy of a backup's database.
func stageBackup(ctx context.Context, dir, scratch string) (*sqlstore.Store, error) {
	if err := copyFile(filepath.Join(dir, DatabaseFile), filepath.Join(scratch, DatabaseFile)); err != nil {
		return nil, reason.BadDatabase.Because("read the backup: %v", err).Then("name a directory that pawl-fleet backup wrote")
	}
	if err := verifyDatabase(dir, filepath.Join(scratch, DatabaseFile)); err != nil {
		return nil, err
	}
	if err := checkIsBackup(ctx, scratch); err != nil {
		return nil, err
	}
	staged, err := sqlstore.Open(ctx, filepath.Join(scratch, DatabaseFile))
	if err != nil {
		return nil, err
	}
	// A service freezes any backup that it opens.
	if _, err := service.New(ctx, staged, nil, service.Options{}); err != nil {
		return nil, errors.Join(err, staged.Close())
	}
	return staged, nil
}

func checkIsBackup(ctx context.Context, dir string) error {
	authority, _, err := Options{Data: dir}.peek(ctx)
	if err == nil && !authority.IsBackup {
		err = reason.BadDatabase.Because("the directory's %s is not a backup: it may be a live database", DatabaseFile).
			Then("name a directory that only pawl-fleet backup writes to")
	}
	return err
}

// describe sums up a backup's database, and returns its records of bundles.
func describe(ctx context.Context, backup store.Store) (copied Copied, bundles []rollout.Bundle, err error) {
	err = backup.Read(ctx, func(tx store.Tx) error {
		authority, state, err := store.LoadState(tx, new(rollout.FleetState))
		if err != nil {
			return err
		}
		copied = Copied{Domain: state.Trust.Domain, BackedUpAt: authority.BackedUpAt, Campaigns: len(state.Campaigns)}
		for _, sum := range slices.Sorted(maps.Keys(state.Bundles)) {
			if bundles = append(bundles, state.Bundles[sum]); !state.Bundles[sum].IsDeleted() {
				copied.Bundles++
			}
		}
		copied.Devices, err = store.CountDevices(tx)
		return err
	})
	return copied, bundles, err
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Close())
}
