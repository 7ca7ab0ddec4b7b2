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

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/fleet/store"
	"pawl/internal/fleet/store/sqlstore"
	"pawl/internal/platform/durable"
	"pawl/internal/wire/digest"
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
	// MissingBundles are those that the fleet serves itself and that were not there to copy.
	MissingBundles []string `json:"missing_bundles"`
}

// Backup copies a running or a stopped fleet into dir. An earlier backup there is
// replaced only by a whole one, and its bundles are not copied again.
func Backup(ctx context.Context, from Options, dir string) (copied Copied, err error) {
	if err := cmp.Or(from.check(), from.CheckExists()); err != nil {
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
	final := filepath.Join(dir, DatabaseFile)
	if _, err := os.Stat(final); err == nil {
		if err := checkIsBackup(ctx, dir); err != nil {
			return copied, err
		}
	}
	scratch, err := makeScratch(dir)
	if err != nil {
		return copied, err
	}
	defer os.RemoveAll(scratch)
	file := filepath.Join(scratch, DatabaseFile)
	if err := writeBackup(ctx, source, schema, file); err != nil {
		return copied, err
	}
	readable, err := openUpToDate(ctx, file, schema)
	if err != nil {
		return copied, err
	}
	copied, err = copyBundles(ctx, readable, newBundleStore(from.Data, source, noLimit), newBundleStore(dir, readable, noLimit))
	if err = cmp.Or(err, readable.Close()); err != nil {
		return copied, err
	}
	return copied, cmp.Or(os.Rename(file, final), durable.OS{}.SyncDir(dir))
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
	// The backup is left as it is: its copy is migrated and frozen, and then copied on in one commit.
	scratch, err := makeScratch(into.Data)
	if err != nil {
		return copied, err
	}
	defer os.RemoveAll(scratch)
	staged, err := stageBackup(ctx, dir, scratch)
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
	if copied, err = copyBundles(ctx, staged, &bundleStore{dir: filepath.Join(dir, bundleDir), db: staged}, newBundleStore(into.Data, target, noLimit)); err != nil {
		return copied, err
	}
	return copied, target.ReplaceWith(ctx, staged)
}

// makeScratch makes a temporary directory in a data directory.
func makeScratch(data string) (string, error) {
	if err := makeBundleDir(data); err != nil {
		return "", err
	}
	return os.MkdirTemp(data, partialPattern)
}

// stageBackup opens a frozen copy of a backup's database.
func stageBackup(ctx context.Context, dir, scratch string) (*sqlstore.Store, error) {
	if err := copyFile(filepath.Join(dir, DatabaseFile), filepath.Join(scratch, DatabaseFile)); err != nil {
		return nil, reason.BadDatabase.Because("read the backup: %v", err).Then("name a directory that pawl-fleet backup wrote")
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

// copyBundles copies the content of the bundles that a backup's database lists, and describes the backup.
func copyBundles(ctx context.Context, backup store.Store, from, to *bundleStore) (copied Copied, err error) {
	var bundles map[digest.SHA256]rollout.Bundle
	if err := backup.Read(ctx, func(tx store.Tx) error {
		authority, state, err := store.LoadState(tx, new(rollout.FleetState))
		if err != nil {
			return err
		}
		bundles = state.Bundles
		copied = Copied{Domain: state.Trust.Domain, BackedUpAt: authority.BackedUpAt, Campaigns: len(state.Campaigns), Bundles: len(bundles)}
		copied.Devices, err = store.CountDevices(tx)
		return err
	}); err != nil {
		return copied, err
	}
	for _, sum := range slices.Sorted(maps.Keys(bundles)) {
		if bundles[sum].URL != "" {
			continue
		}
		// A lost or damaged bundle can be uploaded again, and must not cost the fleet its backup.
		if err := copyBundle(ctx, bundles[sum].Artifact, from, to); reason.Is(err, reason.NotFound) || reason.Is(err, reason.BadRequest) {
			copied.MissingBundles = append(copied.MissingBundles, string(sum))
		} else if err != nil {
			return copied, err
		}
	}
	return copied, nil
}

func copyBundle(ctx context.Context, bundle statement.Artifact, from, to *bundleStore) error {
	if info, err := os.Stat(to.path(bundle.SHA256)); err == nil && info.Size() == bundle.Size && !to.db.Shared() {
		return nil
	}
	content, err := from.Open(ctx, bundle)
	if err != nil {
		return err
	}
	defer content.Close()
	err = to.keep(ctx, content, bundle.SHA256)
	if isBadCache := reason.Is(err, reason.BadRequest) && from.db.Shared(); isBadCache {
		return to.keep(ctx, from.db.Content(ctx, bundle.SHA256), bundle.SHA256)
	}
	return err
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
