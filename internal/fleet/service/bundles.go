package service

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/url"
	"slices"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// BundleStore keeps the content of the bundles that the fleet serves itself.
type BundleStore interface {
	// CheckSize refuses a size that Put would.
	CheckSize(size int64) error
	// Put keeps content durably, for every replica, in place of any damaged copy. It keeps nothing unless
	// the content has the digest want, if that is given, accept passes it, and save puts it on record.
	Put(ctx context.Context, content io.Reader, want digest.SHA256, accept AcceptBundle, save func(inBucket bool) error) error
	// Open reads none of the content. It refuses a copy that is missing or of another size.
	Open(ctx context.Context, bundle rollout.Bundle) (io.ReadSeekCloser, error)
	// TakeOpened lists the bundles that Open has been asked for since the last call.
	TakeOpened() []digest.SHA256
	// Stamp is cheap.
	Stamp(ctx context.Context, bundle rollout.Bundle) CopyStamp
	// Check reads all of a copy, and returns its stamp and any damage. It calls note if the record has another.
	Check(ctx context.Context, bundle rollout.Bundle, note func(damage string) error) (stamp CopyStamp, damage string, err error)
	// Free removes the copies of a bundle that its record does not call for.
	Free(ctx context.Context, sum digest.SHA256, note NotePlace) error
	// Tidy is Free for all, and also removes what was left half written.
	Tidy(ctx context.Context, note NotePlace) error
}

// RemoteCopy is an open copy that is not on the server's disk.
type RemoteCopy interface {
	// Link returns a URL from which anybody can fetch the copy for a while, or nil. It must reach no log.
	Link() *url.URL
	// ExpectEnd says up to where the copy will be read.
	ExpectEnd(end int64)
}

// NotePlace puts on record whether a bundle's copy is in the bucket.
type NotePlace func(ctx context.Context, sum digest.SHA256, inBucket bool) error

// AcceptBundle looks at an upload before it is kept.
type AcceptBundle func(content io.ReaderAt, sum digest.SHA256, size int64) error

// CopyStamp changes when a bundle's copy is written, replaced or removed.
type CopyStamp struct {
	Inode           uint64
	Size, ChangedAt int64
	Tag             string
}

// Bundles is what the fleet knows of bundles.
type Bundles struct{ *core }

// List lists the bundles that are not deleted, newest first.
func (s Bundles) List(ctx context.Context, by fleet.Operator, paging fleet.Paging) (fleet.Page[fleet.Bundle], error) {
	return s.list(ctx, by, paging, false)
}

// ListDeleted lists the others.
func (s Bundles) ListDeleted(ctx context.Context, by fleet.Operator, paging fleet.Paging) (fleet.Page[fleet.Bundle], error) {
	return s.list(ctx, by, paging, true)
}

func (s Bundles) list(ctx context.Context, by fleet.Operator, paging fleet.Paging, deleted bool) (fleet.Page[fleet.Bundle], error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (fleet.Page[fleet.Bundle], error) {
		bundles := slices.SortedFunc(maps.Values(v.state.Bundles), func(a, b rollout.Bundle) int {
			return cmp.Or(b.AddedAt.Compare(a.AddedAt), cmp.Compare(a.SHA256, b.SHA256))
		})
		cursor := func(bundle rollout.Bundle) string { return string(bundle.SHA256) }
		last := slices.IndexFunc(bundles, func(bundle rollout.Bundle) bool { return cursor(bundle) == paging.After })
		if last < 0 && paging.After != "" {
			return fleet.Page[fleet.Bundle]{}, badCursor(paging)
		}
		bundles = slices.DeleteFunc(bundles[last+1:], func(bundle rollout.Bundle) bool { return bundle.IsDeleted() != deleted })
		return pageOf(paging, bundles, cursor, func(bundle rollout.Bundle) fleet.Bundle { return v.presentBundle(by, bundle) }), nil
	})
}

// Get finds one by name.
func (s Bundles) Get(ctx context.Context, by fleet.Operator, name string) (fleet.Bundle, error) {
	return readAs(ctx, s.core, by, readInScope, func(v view) (fleet.Bundle, error) {
		bundle, err := v.bundleNamed(name)
		return v.presentBundle(by, bundle), err
	})
}

// Content opens a bundle that the fleet itself serves.
func (s Bundles) Content(ctx context.Context, by fleet.Operator, name string) (io.ReadSeekCloser, fleet.Bundle, error) {
	bundle, err := readAs(ctx, s.core, by, readInScope, func(v view) (rollout.Bundle, error) { return v.bundleNamed(name) })
	if err != nil {
		return nil, fleet.Bundle{}, err
	}
	content, err := s.openBundle(ctx, bundle)
	return content, apiBundle(bundle), err
}

func ambiguous(name string, matches int) error {
	return reason.BadRequest.Because("%d bundles answer to %q", matches, name).Then("name the bundle by its SHA-256")
}

func (v view) bundleNamed(name string) (rollout.Bundle, error) {
	matches, err := v.state.BundlesNamed(name)
	if matches = rollout.PreferKept(matches); len(matches) > 1 {
		err = ambiguous(name, len(matches))
	}
	if err != nil {
		return rollout.Bundle{}, err
	}
	return matches[0], nil
}

// presentBundle has the whole URL for an operator who could have registered it, and needs it for an export.
func (v view) presentBundle(by fleet.Operator, stored rollout.Bundle) fleet.Bundle {
	bundle := apiBundle(stored)
	if by.May(fleet.Operate) && !by.ReviewOnly {
		bundle.URL = stored.URL
	}
	if recall := v.state.BundleRecall(stored.SHA256); recall != nil {
		bundle.RecalledBy, bundle.RecallReason = recall.Spec.Name, recall.Recall.Reason
	}
	return bundle
}

func (v view) bundle(sum digest.SHA256) *fleet.Bundle {
	if bundle, known := v.state.Bundles[sum]; known {
		return new(v.presentBundle(fleet.Operator{}, bundle))
	}
	return nil
}

func (v view) bundles(release rollout.Release) []fleet.Bundle {
	return convertAll(release, func(artifact statement.Artifact) fleet.Bundle { return *v.bundle(artifact.SHA256) })
}

// apiBundle leaves out the parts of the URL that may be secret.
func apiBundle(bundle rollout.Bundle) fleet.Bundle {
	if address, err := url.Parse(bundle.URL); err == nil && bundle.URL != "" {
		bundle.URL = httpclient.Redact(address)
	}
	return fleet.Bundle{
		Artifact: bundle.Artifact, Name: bundle.Name, Version: bundle.Version, Compatible: bundle.Compatible, URL: bundle.URL, AddedBy: bundle.AddedBy, AddedAt: bundle.AddedAt,
		SignerVerified: bundle.Verified, Unchecked: bundle.Unchecked,
		Format: bundle.Format, Encrypted: bundle.Encrypted, Signer: bundle.Signer, Notes: bundle.Notes, Damage: bundle.Damage,
		HawkbitHashes: fleet.HawkbitHashes{SHA1: bundle.SHA1, MD5: bundle.MD5}, InBucket: bundle.InBucket, DeletedBy: bundle.DeletedBy, DeletedAt: bundle.DeletedAt,
	}
}
