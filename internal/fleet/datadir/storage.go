package datadir

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"pawl/internal/fleet/rollout"
	"pawl/internal/fleet/service"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// Fault is a bundle with what is wrong with its copy.
type Fault struct {
	SHA256 digest.SHA256 `json:"sha256"`
	Title  string        `json:"title"`
	Cause  string        `json:"cause"`
}

func faultOf(bundle rollout.Bundle, cause error) Fault {
	return Fault{SHA256: bundle.SHA256, Title: bundle.Title(), Cause: reason.Of(cause).Text}
}

// Handled is what a check or a move has done.
type Handled struct {
	// Bundles and Bytes count those that are whole, or were moved.
	Bundles int     `json:"bundles"`
	Bytes   int64   `json:"bytes"`
	Damaged []Fault `json:"damaged"`
	// Unknown are the files and objects of bundles that the fleet does not keep there. Only a check lists them.
	Unknown []string `json:"unknown,omitempty"`
}

// withBundles works on a fleet whose servers may be running.
func withBundles(ctx context.Context, options Options, use func(*bundleStore, service.Bundles, []rollout.Bundle) error) error {
	if err := cmp.Or(options.check(), options.CheckExists()); err != nil {
		return err
	}
	// Opening would freeze a backup, or migrate a database under an older server.
	if err := options.checkIsCurrent(ctx); err != nil {
		return err
	}
	opened, bundles, err := open(ctx, options)
	if err != nil {
		return err
	}
	records, err := recordsOf(ctx, bundles.db)
	if err == nil {
		err = use(bundles, opened.Bundles, records)
	}
	return errors.Join(err, opened.Close())
}

// Check reads every bundle that the fleet serves, and puts what it finds on the fleet's record.
func Check(ctx context.Context, options Options) (checked Handled, err error) {
	err = withBundles(ctx, options, func(s *bundleStore, fleet service.Bundles, records []rollout.Bundle) (err error) {
		for _, bundle := range records {
			if !bundle.IsServed() {
				continue
			}
			_, damage, err := s.Check(ctx, bundle, func(damage string) error { return fleet.NoteDamage(ctx, bundle, damage) })
			switch {
			case err != nil:
				return err
			case damage != "":
				checked.Damaged = append(checked.Damaged, faultOf(bundle, damageError(damage)))
			default:
				checked.Bundles, checked.Bytes = checked.Bundles+1, checked.Bytes+bundle.Size
			}
		}
		if err := s.Tidy(ctx, fleet.NotePlace); err != nil {
			return err
		}
		checked.Unknown, err = s.unknown(ctx)
		return err
	})
	return checked, err
}

func (s *bundleStore) unknown(ctx context.Context) (locations []string, err error) {
	files, err := s.files.list(ctx)
	var inBucket []digest.SHA256
	if s.bucket != nil && err == nil {
		inBucket, err = s.bucket.list(ctx)
	}
	records, recordsErr := s.records(ctx)
	for _, sum := range files {
		if _, known := records[sum]; !known {
			locations = append(locations, s.files.path(sum))
		}
	}
	for _, sum := range inBucket {
		if !records[sum].InBucket {
			locations = append(locations, s.bucket.Location(fileName(sum)))
		}
	}
	return locations, cmp.Or(err, recordsErr)
}

// Move takes every bundle into the bucket, or back out of it. Each is read back from its new
// home before that is on record and the old copy goes. After a break it goes on with the rest.
func Move(ctx context.Context, options Options, toBucket bool, onMoved func(title string, size int64)) (moved Handled, err error) {
	if options.Bucket.URL == "" {
		return moved, reason.Usage.Because("no bucket is named").Then("add --s3-url, with its access key and secret")
	}
	err = withBundles(ctx, options, func(s *bundleStore, fleet service.Bundles, records []rollout.Bundle) error {
		for _, bundle := range records {
			if bundle.InBucket == toBucket || bundle.IsDeleted() {
				continue
			}
			switch done, err := s.move(ctx, bundle.SHA256, toBucket, fleet.NotePlace); {
			case done:
				moved.Bundles, moved.Bytes = moved.Bundles+1, moved.Bytes+bundle.Size
				onMoved(bundle.Title(), bundle.Size)
			case damageIn(err) == "" && err != nil:
				return err
			case err != nil && bundle.IsServed(): // One that others serve need have no copy.
				moved.Damaged = append(moved.Damaged, faultOf(bundle, err))
			}
		}
		return s.Tidy(ctx, fleet.NotePlace)
	})
	return moved, err
}

func (s *bundleStore) move(ctx context.Context, sum digest.SHA256, toBucket bool, notePlace service.NotePlace) (moved bool, err error) {
	unlock, err := s.lock(ctx, sum)
	if err != nil {
		return false, err
	}
	defer unlock()
	records, err := s.records(ctx)
	bundle := records[sum]
	if err != nil || bundle.SHA256 == "" || bundle.InBucket == toBucket || bundle.IsDeleted() {
		return false, err
	}
	to, err := s.home(toBucket)
	if err != nil {
		return false, err
	}
	if err := s.markUnsettled(sum); err != nil {
		return false, err
	}
	if err := s.bring(ctx, bundle.Artifact, to, s.sourcesOf(bundle)); err != nil {
		return false, err
	}
	if err := notePlace(ctx, sum, toBucket); err != nil {
		return false, err
	}
	// What this leaves, Tidy takes.
	_ = s.settle(ctx, sum, notePlace)
	return true, nil
}

// sourcesOf lists the places that may have a bundle, with its home first.
func (s *bundleStore) sourcesOf(bundle rollout.Bundle) []place {
	home, err := s.home(bundle.InBucket)
	if err != nil {
		return s.places()
	}
	return append([]place{home}, slices.DeleteFunc(s.places(), func(other place) bool { return other == home })...)
}

// bring sees to it that a place of this store has a whole copy. It needs the bundle's lock.
func (s *bundleStore) bring(ctx context.Context, bundle statement.Artifact, to place, sources []place) error {
	if err := verify(ctx, to, bundle); damageIn(err) == "" {
		return err
	}
	if err := s.markUnsettled(bundle.SHA256); err != nil {
		return err
	}
	sources = slices.DeleteFunc(sources, func(source place) bool { return source == to })
	if err := cmp.Or(transferAny(ctx, bundle, sources, to)); err != nil {
		return err
	}
	if err := verify(ctx, to, bundle); err != nil {
		return reason.Failure.Because("bundle %s was written, and cannot be read back: %v", bundle.SHA256.Short(), err).Then("check the storage, and try again")
	}
	return nil
}

// transferAny copies a bundle from the first place that has it whole. If none has, readErr is that of the first.
func transferAny(ctx context.Context, bundle statement.Artifact, sources []place, to place) (readErr, writeErr error) {
	for _, from := range sources {
		unread, unwritten := transfer(ctx, bundle, from, to)
		if unread == nil || ctx.Err() != nil {
			return nil, cmp.Or(ctx.Err(), unwritten)
		}
		readErr = cmp.Or(readErr, unread)
	}
	return readErr, nil
}
