package service

import (
	"context"
	"io"
	"sync"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// A file that looks unchanged can still have rotted. One that is being fetched is read again
// after restFactor times as long as the last reading took, and any other that is watched once a day.
// So is one in a bucket, whose every reading may be charged for.
const (
	restFactor = 50
	minRest    = 2 * time.Second
	idleRest   = 24 * time.Hour
	// maxRetryRest follows a reading that came to no result.
	maxRetryRest = time.Minute
)

// openBundle looks at the database before it refuses: another replica may have moved or uploaded the bundle a moment ago.
func (s *core) openBundle(ctx context.Context, bundle rollout.Bundle) (io.ReadSeekCloser, error) {
	content, err := s.openCopy(ctx, bundle)
	if reason.Is(err, reason.NotFound) && s.catchUp(ctx) == nil {
		if current, known := s.replica.current.Load().Bundles[bundle.SHA256]; known && current != bundle {
			return s.openCopy(ctx, current)
		}
	}
	return content, err
}

// openCopy gives out no copy that is known to be damaged: it would cost each device a download, or a stream's attempt.
func (s *core) openCopy(ctx context.Context, bundle rollout.Bundle) (io.ReadSeekCloser, error) {
	switch {
	case bundle.IsDeleted():
		return nil, reason.NotFound.Because("bundle %s was deleted", bundle.SHA256.Short()).Then("upload the bundle again")
	case bundle.Damage != "":
		return nil, reason.NotFound.Because("bundle %s cannot be served: %s", bundle.SHA256.Short(), bundle.Damage).Then("upload the bundle again")
	}
	return s.bundles.Open(ctx, bundle)
}

// copyCheck is the last reading of one bundle's copy.
type copyCheck struct {
	// stamp is the file's from before the reading, and damage what the fleet had on record after it.
	stamp  CopyStamp
	damage string
	ended  time.Time
	rest   time.Duration
	// failed is set if it came to no result.
	failed bool
}

// copyWatch is one replica's watch over its copies.
type copyWatch struct {
	*core
	checks map[digest.SHA256]copyCheck
	// fetched are the bundles that were opened since their last reading.
	fetched map[digest.SHA256]bool
	// watched are the bundles that are damaged or lack hashes, and those of campaigns in progress, as of a snapshot.
	watched []digest.SHA256
	asOf    *snapshot
}

// Watch keeps each bundle's Damage true to the server's copy, and removes the copies that are
// not needed, until the context ends. It reads one file at a time.
func (s Bundles) Watch(ctx context.Context) {
	var tidying sync.WaitGroup
	defer tidying.Wait()
	tidying.Go(func() { s.keepTidy(ctx) })
	w := &copyWatch{core: s.core, checks: map[digest.SHA256]copyCheck{}, fetched: map[digest.SHA256]bool{}}
	ticker := time.NewTicker(s.options.Tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if bundle, due := w.next(ctx); due {
			w.check(ctx, bundle)
			continue
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// next picks a bundle to read, first of those that devices wait for.
func (w *copyWatch) next(ctx context.Context) (bundle rollout.Bundle, due bool) {
	w.follow(w.replica.current.Load())
	for _, sum := range w.bundles.TakeOpened() {
		w.fetched[sum] = true
	}
	for sum := range w.fetched {
		if bundle = w.asOf.Bundles[sum]; w.isDue(ctx, bundle) {
			return bundle, true
		}
		if awaitsRest := bundle.IsServed() && (!bundle.InBucket || w.checks[sum].failed); !awaitsRest {
			delete(w.fetched, sum)
		}
	}
	for _, sum := range w.watched {
		if bundle = w.asOf.Bundles[sum]; w.isDue(ctx, bundle) {
			return bundle, true
		}
	}
	return bundle, false
}

func (w *copyWatch) follow(current *snapshot) {
	if current == w.asOf {
		return
	}
	w.asOf, w.watched = current, nil
	for sum, bundle := range current.Bundles {
		if bundle.Damage != "" || w.lacksHashes(bundle) {
			w.watched = append(w.watched, sum)
		}
	}
	for _, c := range current.Campaigns {
		if c.InProgress() {
			for _, bundle := range c.OfferedBundles() {
				w.watched = append(w.watched, bundle.SHA256)
			}
		}
	}
}

func (w *copyWatch) isDue(ctx context.Context, bundle rollout.Bundle) bool {
	if !bundle.IsServed() {
		return false
	}
	last, checked := w.checks[bundle.SHA256]
	rested := time.Since(last.ended)
	switch {
	case last.failed:
		return rested >= min(last.rest, maxRetryRest)
	case !checked || w.lacksHashes(bundle) || last.damage != bundle.Damage || last.stamp != w.bundles.Stamp(ctx, bundle):
		return true
	case w.fetched[bundle.SHA256] && !bundle.InBucket:
		return rested >= last.rest
	}
	return rested >= idleRest
}

func (w *copyWatch) check(ctx context.Context, bundle rollout.Bundle) {
	delete(w.fetched, bundle.SHA256)
	began := time.Now()
	stamp, damage, err := w.bundles.Check(ctx, bundle, func(damage string) error { return Bundles{w.core}.NoteDamage(ctx, bundle, damage) })
	if err == nil && damage == "" && w.lacksHashes(bundle) {
		err = w.addHashes(ctx, bundle)
	}
	if err != nil && ctx.Err() == nil {
		w.fetched[bundle.SHA256] = true // So that it is tried again, watched or not.
		if !w.checks[bundle.SHA256].failed {
			w.options.Logger.Warn("cannot check the copy of a bundle", "sha256", bundle.SHA256, "error", err)
		}
	}
	w.checks[bundle.SHA256] = copyCheck{stamp: stamp, damage: damage, ended: time.Now(), rest: max(minRest, restFactor*time.Since(began)), failed: err != nil}
}

// NoteDamage puts on record what the server itself has found of a bundle's copy. Empty damage means that it is whole.
func (s Bundles) NoteDamage(ctx context.Context, checked rollout.Bundle, damage string) error {
	return s.write(ctx, rollout.ByPolicy, func(c *change) error {
		c.noteDamage(checked, damage)
		return nil
	})
}

func (c *change) noteDamage(checked rollout.Bundle, damage string) {
	sum := checked.SHA256
	bundle := c.state.Bundles[sum]
	if isSameCopy := bundle.IsServed() && bundle.InBucket == checked.InBucket; !isSameCopy || bundle.Damage == damage {
		return
	}
	bundle.Damage = damage
	c.ownState().Bundles[sum] = bundle
	if damage == "" {
		c.audit("bundle.repair", auditName(bundle), "SHA-256 %s: the server's copy is whole again", sum)
	} else {
		c.audit("bundle.damage", auditName(bundle), "SHA-256 %s: %s", sum, damage)
	}
}
