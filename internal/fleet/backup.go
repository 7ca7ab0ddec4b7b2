package fleet

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
	"pawl/internal/platform/durable"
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
	source, err := openExisting(ctx, from)
	if err != nil {
		return copied, err
	}
	defer source.Close()
	final := filepath.Join(dir, DatabaseFile)
	if _, err := os.Stat(final); err == nil {
		if err := checkIsBackup(ctx, dir); err != nil {
			return copied, err
		}
	}
	if err := (durable.OS{}).MkdirAll(filepath.Join(dir, bundleDir)); err != nil {
		return copied, err
	}
	scratch, err := os.MkdirTemp(dir, partialPattern)
	if err != nil {
		return copied, err
	}
	defer os.RemoveAll(scratch)
	target, err := store.Open(ctx, filepath.Join(scratch, DatabaseFile))
	if err != nil {
		return copied, err
	}
	var world *rollout.FleetState
	err = transfer(ctx, source, target, func(tx *store.Tx, authority store.Authority) {
		authority.IsBackup, authority.BackedUpAt = true, time.Now().UTC().Truncate(time.Second)
		tx.SaveAuthority(authority)
		world, copied = describe(tx, authority)
	})
	if err == nil {
		copied.MissingBundles, err = copyBundles(ctx, world, newShelf(from.Data, source), newShelf(dir, target))
	}
	// Closing folds the write-ahead log into the file.
	if err = cmp.Or(err, target.Close()); err != nil {
		return copied, err
	}
	return copied, cmp.Or(os.Rename(filepath.Join(scratch, DatabaseFile), final), durable.OS{}.SyncDir(dir))
}

// Restore copies a backup into a database, frozen. Only with replace may that hold a fleet already.
func Restore(ctx context.Context, dir string, into Options, replace bool) (copied Copied, err error) {
	// The backup is left as it is: its copy is migrated and frozen, and then copied on in one commit.
	if err := (durable.OS{}).MkdirAll(filepath.Join(into.Data, bundleDir)); err != nil {
		return copied, err
	}
	scratch, err := os.MkdirTemp(into.Data, partialPattern)
	if err != nil {
		return copied, err
	}
	defer os.RemoveAll(scratch)
	if err := copyFile(filepath.Join(dir, DatabaseFile), filepath.Join(scratch, DatabaseFile)); err != nil {
		return copied, reason.BadDatabase.Because("read the backup: %v", err).Then("name a directory that pawl-fleet backup wrote")
	}
	if err := checkIsBackup(ctx, scratch); err != nil {
		return copied, err
	}
	staged, err := Open(ctx, Options{Data: scratch})
	if err != nil {
		return copied, err
	}
	defer staged.Close()
	target, err := Open(ctx, into)
	if err != nil {
		return copied, err
	}
	defer target.Close()
	if present := target.replica.current.Load(); present.founded() && !replace {
		return copied, reason.WrongState.Because("the database holds fleet %s, and a restore would replace it", present.Trust.Domain).Then("back it up, then add --replace")
	}
	missing, err := copyBundles(ctx, staged.replica.current.Load().FleetState, &shelf{dir: filepath.Join(dir, bundleDir), store: staged.store}, target.shelf)
	if err != nil {
		return copied, err
	}
	err = transfer(ctx, staged.store, target.store, func(tx *store.Tx, authority store.Authority) { _, copied = describe(tx, authority) })
	copied.MissingBundles = missing
	return copied, err
}

// freezeIfBackup also makes the replica's first read.
func (s *Service) freezeIfBackup(ctx context.Context) error {
	if err := s.Check(ctx); err != nil || !s.replica.current.Load().authority.IsBackup {
		return err
	}
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		// A freeze in the backup is an earlier one, which the lost database may have ended with its draft.
		c.authority.IsBackup, c.own().Freeze = false, nil
		why := reason.FleetFrozen.Because("the database was restored from a backup of %s", c.authority.BackedUpAt.Format(time.RFC3339))
		c.freeze(c.world.Frozen(rollout.Freeze{Since: c.now, Reason: *why}))
		return nil
	})
}

// CheckExists refuses a data directory without a database, where opening would make one.
func (o Options) CheckExists() error {
	if _, err := os.Stat(o.address()); o.Database == "" && err != nil {
		return reason.BadDatabase.Because("no fleet is in %s: %v", o.Data, err).Then("check --data and --database")
	}
	return nil
}

func openExisting(ctx context.Context, options Options) (*store.Store, error) {
	if err := cmp.Or(options.check(), options.CheckExists()); err != nil {
		return nil, err
	}
	return store.Open(ctx, options.address())
}

func checkIsBackup(ctx context.Context, dir string) error {
	db, err := store.Open(ctx, filepath.Join(dir, DatabaseFile))
	if err != nil {
		return err
	}
	return errors.Join(db.Read(ctx, func(tx *store.Tx) error {
		if authority := tx.Authority(); authority == nil || !authority.IsBackup {
			return reason.BadDatabase.Because("the directory's %s is not a backup: it may be a live database", DatabaseFile).
				Then("name a directory that only pawl-fleet backup writes to")
		}
		return nil
	}), db.Close())
}

// transfer copies one consistent view of a database over another, and calls then before the commit.
func transfer(ctx context.Context, from, to *store.Store, then func(*store.Tx, store.Authority)) error {
	return from.Read(ctx, func(source *store.Tx) error {
		authority := source.Authority()
		if authority == nil {
			return errNoFleet
		}
		return to.Write(ctx, func(tx *store.Tx) error {
			tx.ReplaceWith(source)
			then(tx, *authority)
			return nil
		})
	})
}

func describe(tx *store.Tx, authority store.Authority) (*rollout.FleetState, Copied) {
	world := tx.FleetState(authority.State)
	copied := Copied{Domain: world.Trust.Domain, BackedUpAt: authority.BackedUpAt, Campaigns: len(world.Campaigns), Bundles: len(world.Bundles)}
	for _, devices := range tx.Conditions() {
		copied.Devices += devices
	}
	return world, copied
}

func copyBundles(ctx context.Context, world *rollout.FleetState, from, to *shelf) (missing []string, err error) {
	for sum, bundle := range world.Bundles {
		if _, err := os.Stat(to.path(sum)); bundle.URL != "" || err == nil && !to.store.Shared() {
			continue
		}
		file, err := from.open(ctx, sum)
		if err == nil {
			_, _, err = to.receive(ctx, file, sum, noLimit)
			_ = file.Close()
		}
		// A lost or damaged bundle can be uploaded again, and must not cost the fleet its backup.
		if reason.Is(err, reason.NotFound) || reason.Is(err, reason.BadRequest) {
			missing = append(missing, string(sum))
		} else if err != nil {
			return nil, err
		}
	}
	return missing, nil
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
