package service

import (
	"context"
	"maps"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
)

// tidyRest finds what another replica's death has left.
const tidyRest = 10 * time.Minute

// NotePlace is for the server itself, once it has moved a whole copy or removed that of a deleted bundle.
func (s Bundles) NotePlace(ctx context.Context, sum digest.SHA256, inBucket bool) error {
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		bundle, known := c.state.Bundles[sum]
		if !known || bundle.InBucket == inBucket {
			return nil
		}
		bundle.InBucket, bundle.Damage = inBucket, ""
		c.ownState().Bundles[sum] = bundle
		switch {
		case inBucket:
			c.audit("bundle.move", auditName(bundle), "SHA-256 %s, into the bucket", sum)
		case !bundle.IsDeleted():
			c.audit("bundle.move", auditName(bundle), "SHA-256 %s, out of the bucket", sum)
		}
		return nil
	})
}

// keepTidy tidies at the start, whenever a bundle's record changes on any replica, and now and then.
func (s Bundles) keepTidy(ctx context.Context) {
	var (
		tidied  *snapshot
		failing bool
		retry   = minRest
	)
	due := time.NewTimer(0)
	defer due.Stop()
	for {
		current := s.replica.current.Load()
		if tidied == nil || maps.Equal(current.Bundles, tidied.Bundles) {
			select {
			case <-ctx.Done():
				return
			case <-current.replaced:
				continue
			case <-due.C:
			}
		}
		tidied = current
		err := s.bundles.Tidy(ctx, s.NotePlace)
		if err != nil && !failing && ctx.Err() == nil {
			s.options.Logger.Warn("cannot free the space of bundles yet", "error", err)
		}
		if failing = err != nil; failing {
			due.Reset(retry)
			retry = min(2*retry, tidyRest)
		} else {
			due.Reset(tidyRest)
			retry = minRest
		}
	}
}
