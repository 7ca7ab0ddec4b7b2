package datadir

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// idleRecheck is how long a copy in PostgreSQL is trusted while the cache serves in its place.
const idleRecheck = 24 * time.Hour

func (s *bundleStore) TakeOpened() []digest.SHA256 {
	s.mu.Lock()
	defer s.mu.Unlock()
	defer clear(s.opened)
	return slices.Collect(maps.Keys(s.opened))
}

func (s *bundleStore) noteOpened(sum digest.SHA256) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.opened[sum], s.usedAt[sum] = struct{}{}, time.Now()
}

func (s *bundleStore) noteShared(sum digest.SHA256) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sharedAt[sum] = time.Now()
}

func (s *bundleStore) Stamp(ctx context.Context, bundle rollout.Bundle) service.CopyStamp {
	if bundle.InBucket && s.bucket != nil {
		if stamp, isRecent := s.bucket.recentStamp(bundle.SHA256); isRecent {
			return stamp
		}
	}
	return s.newStamp(ctx, bundle)
}

// newStamp is that of the copy from which this replica serves. It is zero if there is none.
func (s *bundleStore) newStamp(ctx context.Context, bundle rollout.Bundle) service.CopyStamp {
	var at place = s.files
	if bundle.InBucket && s.bucket != nil {
		at = s.bucket
	}
	stamp, _ := at.stamp(ctx, bundle.SHA256)
	return stamp
}

// Check repairs what it can. In PostgreSQL and its cache, either whole copy replaces the other.
func (s *bundleStore) Check(ctx context.Context, bundle rollout.Bundle, note func(damage string) error) (stamp service.CopyStamp, damage string, err error) {
	home, err := s.home(bundle.InBucket)
	if stamp = s.newStamp(ctx, bundle); err != nil {
		return stamp, "", err
	}
	if s.isCached(bundle) {
		stamp, err = s.checkCached(ctx, bundle, stamp)
	} else {
		err = verify(ctx, home, bundle.Artifact)
	}
	if damage = damageIn(err); damage == "" && err != nil {
		return stamp, "", err
	} else if damage == bundle.Damage {
		return stamp, damage, nil
	}
	unlock, err := s.lock(ctx, bundle.SHA256)
	if err != nil {
		return stamp, "", err
	}
	defer unlock()
	// An upload may have replaced the copy meanwhile.
	if s.newStamp(ctx, bundle) == stamp {
		err = note(damage)
	}
	return stamp, damage, err
}

// checkCached takes the file's stamp from before, and returns the one that its finding is about.
func (s *bundleStore) checkCached(ctx context.Context, bundle rollout.Bundle, stamp service.CopyStamp) (service.CopyStamp, error) {
	err := verify(ctx, s.files, bundle.Artifact)
	switch {
	case err == nil && bundle.Damage != "":
		return stamp, s.checkShared(ctx, bundle.Artifact, 0)
	case err == nil:
		return stamp, s.checkShared(ctx, bundle.Artifact, idleRecheck)
	case damageIn(err) == "":
		return stamp, err
	case stamp != service.CopyStamp{}:
		s.logger.Warn("a cached bundle is damaged, and is dropped", "sha256", bundle.SHA256, "damage", err)
		if err := s.files.remove(ctx, bundle.SHA256); err != nil {
			return stamp, err
		}
	}
	uncached, err := s.fetch(ctx, bundle.Artifact)
	if err != nil {
		return service.CopyStamp{}, err
	}
	if uncached != nil {
		s.logger.Warn("the disk cannot cache a bundle, which is served from the database", "sha256", bundle.SHA256, "next", "give the data directory more room")
		return service.CopyStamp{}, verify(ctx, s.own, bundle.Artifact)
	}
	return s.newStamp(ctx, bundle), nil
}

// checkShared reads the copy in PostgreSQL, unless it was whole so lately, and repairs it from the cache.
func (s *bundleStore) checkShared(ctx context.Context, bundle statement.Artifact, trusted time.Duration) error {
	s.mu.Lock()
	last := s.sharedAt[bundle.SHA256]
	s.mu.Unlock()
	if time.Since(last) < trusted {
		return nil
	}
	err := verify(ctx, s.own, bundle)
	if damage := damageIn(err); damage != "" && verify(ctx, s.files, bundle) == nil {
		s.logger.Warn("a bundle in the database is damaged, and is replaced from the cache", "sha256", bundle.SHA256, "damage", damage)
		err = cmp.Or(transfer(ctx, bundle, s.files, s.own))
	}
	if err == nil {
		s.noteShared(bundle.SHA256)
	}
	return err
}
