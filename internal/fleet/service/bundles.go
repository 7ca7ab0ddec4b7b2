package service

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"

	"pawl/internal/fleet"
	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const maxURLBytes = 4096

// BundleStore keeps the content of the bundles that the fleet serves itself.
type BundleStore interface {
	// CheckSize refuses a size that Put would.
	CheckSize(size int64) error
	// Put keeps content durably, for every replica. It must have the digest want, unless that is empty.
	Put(ctx context.Context, content io.Reader, want digest.SHA256) (sum digest.SHA256, size int64, err error)
	Open(ctx context.Context, sum digest.SHA256) (io.ReadSeekCloser, error)
}

// Bundles is what the fleet knows of bundles.
type Bundles struct{ *core }

// List lists bundles, newest first.
func (s Bundles) List(ctx context.Context, by fleet.Operator, paging fleet.Paging) (fleet.Page[fleet.Bundle], error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (fleet.Page[fleet.Bundle], error) {
		bundles := slices.SortedFunc(maps.Values(v.state.Bundles), func(a, b rollout.Bundle) int {
			return cmp.Or(b.AddedAt.Compare(a.AddedAt), cmp.Compare(a.SHA256, b.SHA256))
		})
		cursor := func(bundle rollout.Bundle) string { return string(bundle.SHA256) }
		last := slices.IndexFunc(bundles, func(bundle rollout.Bundle) bool { return cursor(bundle) == paging.After })
		if last < 0 && paging.After != "" {
			return fleet.Page[fleet.Bundle]{}, badCursor(paging)
		}
		return pageOf(paging, bundles[last+1:], cursor, func(bundle rollout.Bundle) fleet.Bundle { return v.presentBundle(by, bundle) }), nil
	})
}

// Get finds one by name.
func (s Bundles) Get(ctx context.Context, by fleet.Operator, name string) (fleet.Bundle, error) {
	return readAs(ctx, s.core, by, fleet.Read, func(v view) (fleet.Bundle, error) {
		bundle, err := v.bundleNamed(name)
		return v.presentBundle(by, bundle), err
	})
}

// Content opens a bundle that the fleet itself serves.
func (s Bundles) Content(ctx context.Context, by fleet.Operator, name string) (io.ReadSeekCloser, fleet.Bundle, error) {
	bundle, err := s.Get(ctx, by, name)
	if err != nil {
		return nil, bundle, err
	}
	content, err := s.bundles.Open(ctx, bundle.SHA256)
	return content, bundle, err
}

func (v view) bundleNamed(name string) (rollout.Bundle, error) {
	matches, err := v.state.BundlesNamed(name)
	if err == nil && len(matches) > 1 {
		err = reason.BadRequest.Because("%d bundles answer to %q", len(matches), name).Then("name the bundle by its SHA-256")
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

// CheckSize refuses an upload by its announced size, before it is sent.
func (s Bundles) CheckSize(size int64) error { return s.bundles.CheckSize(size) }

// Upload streams a bundle to the disk. Uploading it again only updates what is said of it.
func (s Bundles) Upload(ctx context.Context, by fleet.Operator, info fleet.BundleInfo, content io.Reader) (fleet.Bundle, error) {
	if err := cmp.Or(requireOperate(by), normaliseInfo(&info)); err != nil {
		return fleet.Bundle{}, err
	}
	sum, size, err := s.bundles.Put(ctx, s.checkedAtEnd(ctx, by, content), info.SHA256)
	if err != nil {
		return fleet.Bundle{}, err
	}
	info.SHA256 = sum
	return writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (fleet.Bundle, error) {
		return c.putBundle(fleet.RemoteBundle{BundleInfo: info, Size: size}, "bundle.upload", "served by the fleet"), nil
	})
}

// Register names a bundle that others serve. Registering it again moves it, also in running campaigns.
func (s Bundles) Register(ctx context.Context, by fleet.Operator, remote fleet.RemoteBundle) (fleet.Bundle, error) {
	return writeAs(ctx, s.core, by, fleet.Operate, func(c *change) (fleet.Bundle, error) {
		address, err := url.Parse(remote.URL)
		switch refuse := reason.BadRequest.Because; {
		case err != nil || address.Host == "" || !httpclient.IsHTTP(address) || len(remote.URL) > maxURLBytes:
			err = refuse("the url must be like https://cdn.example.com/update.raucb, and at most %d bytes", maxURLBytes)
		case remote.SHA256 == "":
			err = refuse("sha256 is missing: devices check the download against it")
		case remote.Size < 1 || remote.Size > int64(statement.MaxGeneration):
			err = refuse("size must be the bundle's length in bytes")
		}
		if err = cmp.Or(err, normaliseInfo(&remote.BundleInfo)); err != nil {
			return fleet.Bundle{}, err
		}
		if known := c.bundle(remote.SHA256); known != nil && known.URL == "" && known.Size != remote.Size {
			return fleet.Bundle{}, reason.BadRequest.Because("the bundle with this SHA-256 was uploaded, and has %d bytes, not %d", known.Size, remote.Size).Then("correct the size")
		}
		return c.putBundle(remote, "bundle.register", "served at "+httpclient.Redact(address)), nil
	})
}

func normaliseInfo(info *fleet.BundleInfo) error {
	for field, sum := range map[string]*digest.SHA256{"sha256": &info.SHA256, "manifest_hash": &info.ManifestHash} {
		if *sum = digest.SHA256(strings.ToLower(strings.TrimSpace(string(*sum)))); *sum != "" && !sum.Valid() {
			return reason.BadRequest.Because("%s must be 64 hex digits", field)
		}
	}
	for field, text := range map[string]*string{"name": &info.Name, "version": &info.Version, "compatible": &info.Compatible} {
		if *text = strings.TrimSpace(*text); *text != "" && statement.DeviceID(*text).Check() != nil {
			return reason.BadRequest.Because("the bundle's %s is too long, or is not plain text", field)
		}
	}
	return nil
}

func (c *change) putBundle(said fleet.RemoteBundle, action, where string) fleet.Bundle {
	last, known := c.state.Bundles[said.SHA256]
	next := rollout.Bundle{
		Artifact: statement.Artifact{SHA256: said.SHA256, Size: said.Size, ManifestHash: cmp.Or(said.ManifestHash, last.ManifestHash)},
		Name:     cmp.Or(said.Name, last.Name), Version: cmp.Or(said.Version, last.Version), Compatible: cmp.Or(said.Compatible, last.Compatible),
		URL: said.URL, AddedBy: c.by, AddedAt: c.now,
	}
	if known {
		next.AddedBy, next.AddedAt = last.AddedBy, last.AddedAt
	}
	if next != last {
		c.ownState().Bundles[next.SHA256] = next
		c.sweeps = append(c.sweeps, c.state.SweepsAfterBundle(next.SHA256, c.now)...)
		c.audit(action, cmp.Or(next.Name, next.SHA256.Short()), "SHA-256 %s, %d bytes, version %q, compatible %q, %s", next.SHA256, next.Size, next.Version, next.Compatible, where)
	}
	return c.presentBundle(fleet.Operator{Role: fleet.Operate}, next)
}

// apiBundle leaves out the parts of the URL that may be secret.
func apiBundle(bundle rollout.Bundle) fleet.Bundle {
	if address, err := url.Parse(bundle.URL); err == nil && bundle.URL != "" {
		bundle.URL = httpclient.Redact(address)
	}
	return fleet.Bundle{
		Artifact: bundle.Artifact, Name: bundle.Name, Version: bundle.Version, Compatible: bundle.Compatible, URL: bundle.URL, AddedBy: bundle.AddedBy, AddedAt: bundle.AddedAt,
	}
}
