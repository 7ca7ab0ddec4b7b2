package fleet

import (
	"cmp"
	"context"
	"io"
	"maps"
	"net/url"
	"os"
	"slices"
	"strings"

	"pawl/internal/fleet/rollout"
	"pawl/internal/platform/httpclient"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/protocol"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

const (
	maxURLBytes = 4096
	// minPrefix keeps a version such as "2" from being taken for the start of a digest.
	minPrefix = 6
)

// Bundles lists bundles, newest first.
func (s *Service) Bundles(ctx context.Context, by Operator, paging Paging) (Page[rollout.Bundle], error) {
	return look(ctx, s, by, Read, func(v view) (Page[rollout.Bundle], error) {
		bundles := slices.SortedFunc(maps.Values(v.world.Bundles), func(a, b rollout.Bundle) int {
			return cmp.Or(b.AddedAt.Compare(a.AddedAt), cmp.Compare(a.SHA256, b.SHA256))
		})
		cursor := func(bundle rollout.Bundle) string { return string(bundle.SHA256) }
		last := slices.IndexFunc(bundles, func(bundle rollout.Bundle) bool { return cursor(bundle) == paging.After })
		if last < 0 && paging.After != "" {
			return Page[rollout.Bundle]{}, paging.invalid()
		}
		return pageOf(paging, bundles[last+1:], cursor, itself), nil
	})
}

// Bundle finds one by name.
func (s *Service) Bundle(ctx context.Context, by Operator, name string) (rollout.Bundle, error) {
	return look(ctx, s, by, Read, func(v view) (rollout.Bundle, error) { return v.bundleNamed(name) })
}

func (v view) bundleNamed(name string) (rollout.Bundle, error) {
	if bundle, known := v.world.Bundles[digest.SHA256(strings.ToLower(name))]; known {
		return bundle, nil
	}
	var matches []rollout.Bundle
	for _, bundle := range v.world.Bundles {
		if name != "" && (name == bundle.Name || name == bundle.Version) || len(name) >= minPrefix && strings.HasPrefix(string(bundle.SHA256), strings.ToLower(name)) {
			matches = append(matches, bundle)
		}
	}
	switch len(matches) {
	case 0:
		return rollout.Bundle{}, reason.NotFound.Because("the fleet has no bundle with the SHA-256, name or version %q", reason.Clip(name, 100)).
			Then("upload or register the bundle first")
	case 1:
		return matches[0], nil
	}
	return rollout.Bundle{}, reason.BadRequest.Because("%d bundles answer to %q", len(matches), name).Then("name the bundle by its SHA-256")
}

func (v view) bundle(sum digest.SHA256) *rollout.Bundle {
	if bundle, known := v.world.Bundles[sum]; known {
		return &bundle
	}
	return nil
}

// CheckBundleSize refuses an upload by its announced size, before it is sent.
func (s *Service) CheckBundleSize(size int64) error {
	if size > s.options.MaxBundleBytes {
		return overLimit(s.options.MaxBundleBytes)
	}
	return nil
}

// UploadBundle streams a bundle to the disk. Uploading it again only updates what is said of it.
func (s *Service) UploadBundle(ctx context.Context, by Operator, info BundleInfo, content io.Reader) (rollout.Bundle, error) {
	if err := cmp.Or(by.require(Operate), info.normalise()); err != nil {
		return rollout.Bundle{}, err
	}
	sum, size, err := s.shelf.receive(ctx, content, info.SHA256, s.options.MaxBundleBytes)
	if err != nil {
		return rollout.Bundle{}, err
	}
	info.SHA256 = sum
	return act(ctx, s, by, Operate, func(c *change) (rollout.Bundle, error) {
		return c.putBundle(RemoteBundle{BundleInfo: info, Size: size}, "bundle.upload", "served by the fleet"), nil
	})
}

// RegisterBundle names a bundle that others serve. Registering it again moves it, also in running campaigns.
func (s *Service) RegisterBundle(ctx context.Context, by Operator, remote RemoteBundle) (rollout.Bundle, error) {
	return act(ctx, s, by, Operate, func(c *change) (rollout.Bundle, error) {
		address, err := url.Parse(remote.URL)
		switch refuse := reason.BadRequest.Because; {
		case err != nil || address.Host == "" || address.Scheme != "https" && address.Scheme != "http" || len(remote.URL) > maxURLBytes:
			err = refuse("the url must be like https://cdn.example.com/update.raucb, and at most %d bytes", maxURLBytes)
		case remote.SHA256 == "":
			err = refuse("sha256 is missing: devices check the download against it")
		case remote.Size < 1 || remote.Size > int64(statement.MaxGeneration):
			err = refuse("size must be the bundle's length in bytes")
		}
		if err = cmp.Or(err, remote.normalise()); err != nil {
			return rollout.Bundle{}, err
		}
		if known := c.bundle(remote.SHA256); known != nil && known.URL == "" && known.Size != remote.Size {
			return rollout.Bundle{}, reason.BadRequest.Because("the bundle with this SHA-256 was uploaded, and has %d bytes, not %d", known.Size, remote.Size).Then("correct the size")
		}
		return c.putBundle(remote, "bundle.register", "served at "+httpclient.Redact(address)), nil
	})
}

func (info *BundleInfo) normalise() error {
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

func (c *change) putBundle(said RemoteBundle, action, where string) rollout.Bundle {
	last, known := c.world.Bundles[said.SHA256]
	next := rollout.Bundle{
		Artifact: statement.Artifact{SHA256: said.SHA256, Size: said.Size, ManifestHash: cmp.Or(said.ManifestHash, last.ManifestHash)},
		Name:     cmp.Or(said.Name, last.Name), Version: cmp.Or(said.Version, last.Version), Compatible: cmp.Or(said.Compatible, last.Compatible),
		URL: said.URL, AddedBy: c.by, AddedAt: c.now,
	}
	if known {
		next.AddedBy, next.AddedAt = last.AddedBy, last.AddedAt
	}
	if next != last {
		world := c.own()
		world.Bundles[next.SHA256] = next
		c.tx.SaveBundle(next)
		c.audit(action, cmp.Or(next.Name, next.SHA256.Short()), "SHA-256 %s, %d bytes, version %q, compatible %q, %s", next.SHA256, next.Size, next.Version, next.Compatible, where)
	}
	return next
}

// BundleContent opens a bundle that the fleet itself serves.
func (s *Service) BundleContent(ctx context.Context, by Operator, name string) (*os.File, rollout.Bundle, error) {
	bundle, err := s.Bundle(ctx, by, name)
	if err != nil {
		return nil, bundle, err
	}
	content, err := s.shelf.open(ctx, bundle.SHA256)
	return content, bundle, err
}

// BundleForDevice opens a bundle for a device that shows its secret, or its pass for that bundle.
func (s *Service) BundleForDevice(ctx context.Context, pass protocol.Credential, sum digest.SHA256) (*os.File, error) {
	if err := s.checkPass(ctx, pass, sum); err != nil {
		return nil, err
	}
	if _, known := s.replica.current.Load().Bundles[sum]; !known {
		// Another replica may have given out the intent a moment ago.
		if err := s.Check(ctx); err != nil {
			return nil, err
		}
		if _, known := s.replica.current.Load().Bundles[sum]; !known {
			return nil, reason.NotFound.Because("the fleet has no such bundle")
		}
	}
	return s.shelf.open(ctx, sum)
}
