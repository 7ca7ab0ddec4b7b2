package datadir

import (
	"cmp"
	"context"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/store"
)

func (c *Copied) lack(bundle rollout.Bundle, cause error) {
	c.MissingBundles, c.Missing = append(c.MissingBundles, string(bundle.SHA256)), append(c.Missing, faultOf(bundle, cause))
}

// backUpBundle leaves a whole copy in the backup, or none. A lost bundle can be uploaded
// again, and must not cost the fleet its backup, so only a failure to write is an error.
func (c *Copied) backUpBundle(ctx context.Context, bundle rollout.Bundle, from *bundleStore, to directory) error {
	kept := verify(ctx, to, bundle.Artifact)
	home, noHome := from.home(bundle.InBucket)
	switch {
	case kept != nil && damageIn(kept) == "":
		return kept
	case kept == nil && bundle.Damage != "":
		c.DamagedOnServer = append(c.DamagedOnServer, faultOf(bundle, damageError(bundle.Damage)))
		return nil
	case kept == nil && noHome == nil:
		if err := look(ctx, home, bundle.Artifact); damageIn(err) != "" {
			c.DamagedOnServer = append(c.DamagedOnServer, faultOf(bundle, err))
		}
		return nil
	case kept == nil:
		return nil
	}
	_, absent := to.stamp(ctx, bundle.SHA256)
	if err := to.remove(ctx, bundle.SHA256); err != nil {
		return err
	}
	readErr, writeErr := transferAny(ctx, bundle.Artifact, from.sourcesOf(bundle), to)
	if readErr != nil {
		c.lack(bundle, cmp.Or(noHome, readErr))
	} else if absent == nil {
		c.Replaced = append(c.Replaced, faultOf(bundle, kept))
	}
	return writeErr
}

// backUpBundles also makes the backup's records true of its own directory.
func (c *Copied) backUpBundles(ctx context.Context, backup store.Store, bundles []rollout.Bundle, from *bundleStore, to directory) error {
	bundles = slices.Clone(bundles)
	for i, bundle := range bundles {
		if bundles[i].InBucket = false; !bundle.IsServed() {
			continue
		}
		if err := c.backUpBundle(ctx, bundle, from, to); err != nil {
			return err
		}
	}
	return saveBundles(ctx, backup, bundles)
}

// restoreBundles takes each bundle to its home, and makes the records say so. It needs every lock.
// A copy that the fleet still has serves as well as the backup's.
func (c *Copied) restoreBundles(ctx context.Context, staged store.Store, bundles []rollout.Bundle, from directory, to *bundleStore) error {
	home, err := to.home(to.bucket != nil)
	if err != nil {
		return err
	}
	for i := range bundles {
		bundle := &bundles[i]
		if !bundle.IsServed() {
			// One that was uploaded and then registered has left an object, which its deletion must free.
			bundle.InBucket = to.bucket != nil && !bundle.IsDeleted() && look(ctx, home, bundle.Artifact) == nil
			continue
		}
		err := to.bring(ctx, bundle.Artifact, home, append([]place{from}, to.places()...))
		switch {
		case damageIn(err) != "":
			c.lack(*bundle, err)
			bundle.Damage = "the backup that was restored had no whole copy"
		case err != nil:
			return err
		default:
			bundle.Damage = ""
		}
		bundle.InBucket = to.bucket != nil
	}
	return saveBundles(ctx, staged, bundles)
}

// saveBundles is for a database that no server has open.
func saveBundles(ctx context.Context, db store.Store, bundles []rollout.Bundle) error {
	return db.Write(ctx, func(tx store.Tx) error {
		for _, bundle := range bundles {
			if err := tx.SaveBundle(bundle); err != nil {
				return err
			}
		}
		return nil
	})
}

// removeDeleted frees a backup of the bundles that its database no longer needs.
func removeDeleted(ctx context.Context, bundles []rollout.Bundle, from directory) (err error) {
	for _, bundle := range bundles {
		if bundle.IsDeleted() {
			err = cmp.Or(err, from.remove(ctx, bundle.SHA256))
		}
	}
	return err
}
