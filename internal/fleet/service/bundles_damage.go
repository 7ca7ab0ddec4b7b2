package service

import (
	"context"
	"io"
	"time"

	"pawl/internal/fleet/rollout"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
)

// A file that looks unchanged can still have rotted. One that is being fetched is read again
// after restFactor times as long as the last reading took, and any other that is watched once a day.
const (
	restFactor = 50
	minRest    = 2 * time.Second
	idleRest   = 24 * time.Hour
)

// openBundle gives out no copy that is known to be damaged: it would cost each device a download, or a stream's attempt.
func (s *core) openBundle(ctx context.Context, bundle rollout.Bundle) (io.ReadSeekCloser, error) {
	if bundle.Damage != "" {
		return nil, reason.NotFound.Because("bundle %s cannot be served: %s", bundle.SHA256.Short(), bundle.Damage).Then("upload the bundle again")
	}
	return s.bundles.Open(ctx, bundle.Artifact)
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

// Watch keeps each bundle's Damage true to the server's copy, until the context ends. It reads one file at a time.
func (s Bundles) Watch(ctx context.Context) {
	w := &copyWatch{core: s.core, checks: map[digest.SHA256]copyCheck{}, fetched: map[digest.SHA256]bool{}}
	ticker := time.NewTicker(s.options.Tick)
	defer ticker.Stop()
	for ctx.Err() == nil {
		if bundle, due := w.next(); due {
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
func (w *copyWatch) next() (bundle rollout.Bundle, due bool) {
	w.follow(w.replica.current.Load())
	for _, sum := range w.bundles.TakeOpened() {
		w.fetched[sum] = true
	}
	for sum := range w.fetched {
		if bundle = w.asOf.Bundles[sum]; w.isDue(bundle) {
			return bundle, true
		}
	}
	for _, sum := range w.watched {
		if bundle = w.asOf.Bundles[sum]; w.isDue(bundle) {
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

func (w *copyWatch) isDue(bundle rollout.Bundle) bool {
	if isServed := bundle.SHA256 != "" && bundle.URL == ""; !isServed {
		return false
	}
	last, checked := w.checks[bundle.SHA256]
	rested := time.Since(last.ended)
	switch {
	case last.failed:
		return rested >= last.rest
	case !checked || w.lacksHashes(bundle) || last.damage != bundle.Damage || last.stamp != w.bundles.Stamp(bundle.SHA256):
		return true
	case w.fetched[bundle.SHA256]:
		return rested >= last.rest
	}
	return rested >= idleRest
}

func (w *copyWatch) check(ctx context.Context, bundle rollout.Bundle) {
	delete(w.fetched, bundle.SHA256)
	began := time.Now()
	stamp, damage, err := w.bundles.Check(ctx, bundle.Artifact, bundle.Damage != "")
	if err == nil && damage != bundle.Damage {
		err = w.write(ctx, rollout.ByPolicy, func(c *change) error {
			// An upload may have replaced the file meanwhile.
			if w.bundles.Stamp(bundle.SHA256) == stamp {
				c.noteDamage(bundle.SHA256, damage)
			}
			return nil
		})
	}
	if err == nil && damage == "" && w.lacksHashes(bundle) {
		err = w.addHashes(ctx, bundle)
	}
	if err != nil && ctx.Err() == nil {
		w.fetched[bundle.SHA256] = true // So that it is tried again, watched or not.
		w.options.Logger.Warn("check the copy of a bundle", "sha256", bundle.SHA256, "error", err)
	}
	w.checks[bundle.SHA256] = copyCheck{stamp: stamp, damage: damage, ended: time.Now(), rest: max(minRest, restFactor*time.Since(began)), failed: err != nil}
}

func (c *change) noteDamage(sum digest.SHA256, damage string) {
	bundle, known := c.state.Bundles[sum]
	if !known || bundle.URL != "" || bundle.Damage == damage {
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
