package rollout

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// minPrefix keeps a version such as "2" from being taken for the start of a digest.
const minPrefix = 6

// Bundle is a bundle that the fleet can name in an intent.
type Bundle struct {
	statement.Artifact
	Name       string `json:"name,omitempty"`
	Version    string `json:"version,omitempty"`
	Compatible string `json:"compatible,omitempty"`
	// Format is empty unless its file has been read. That of an Encrypted one showed no more.
	Format    string `json:"format,omitempty"`
	Encrypted bool   `json:"encrypted,omitzero"`
	// StreamsUnasked is set if it has a ManifestHash that no operator gave.
	StreamsUnasked bool `json:"streams_unasked,omitzero"`
	// Signer names the certificate that signed it, if the fleet has seen that.
	Signer string `json:"signer,omitempty"`
	// Verified is set once the signature has held against a keyring. Unchecked is why a server with one could not tell.
	Verified  bool   `json:"verified,omitzero"`
	Unchecked string `json:"unchecked,omitempty"`
	// Signed is the manifest that was verified.
	Signed Manifest `json:"signed,omitzero"`
	// SHA1 and MD5 are for hawkBit clients, and may be empty.
	SHA1 string `json:"sha1,omitempty"`
	MD5  string `json:"md5,omitempty"`
	// Notes are for the device's application to show.
	Notes string `json:"notes,omitempty"`
	// Damage is what is wrong with the server's own copy, until that is whole again.
	Damage string `json:"damage,omitempty"`
	// InBucket is set if the server's copy is in a bucket. A deleted bundle has it until that copy is gone.
	InBucket bool `json:"in_bucket,omitzero"`
	// A deleted bundle keeps its record, by which the history and recalls know it.
	DeletedBy string    `json:"deleted_by,omitempty"`
	DeletedAt time.Time `json:"deleted_at,omitzero"`
	// URL is empty for a bundle that the server itself serves.
	URL string `json:"url,omitempty"`
	// Within is the scope of whoever added it, and Unseen is set if its version was given while the fleet asked
	// for a second person. Both limit where that version alone makes it a way back.
	Within  string    `json:"within,omitempty"`
	Unseen  bool      `json:"unseen,omitzero"`
	AddedBy string    `json:"added_by"`
	AddedAt time.Time `json:"added_at"`
}

// Title names the bundle in a sentence.
func (b Bundle) Title() string { return cmp.Or(b.Version, b.Name, b.SHA256.Short()) }

// fits reports whether the bundle may be for a board. An empty compatible rules nothing out.
func (b Bundle) fits(compatible string) bool {
	return b.Compatible == "" || compatible == "" || b.Compatible == compatible
}

// Release is the bundles of one version, at most one for each compatible.
type Release []statement.Artifact

// Has reports whether the bundle is one of the release's.
func (r Release) Has(bundle digest.SHA256) bool {
	return slices.ContainsFunc(r, func(a statement.Artifact) bool { return a.SHA256 == bundle })
}

// BundlesNamed lists, in order of digest, the bundles with this digest, start of one, name or version.
func (f *FleetState) BundlesNamed(name string) ([]Bundle, error) {
	if bundle, known := f.Bundles[digest.SHA256(strings.ToLower(name))]; known {
		return []Bundle{bundle}, nil
	}
	matches := f.bundlesWhere(func(b Bundle) bool {
		byName := name != "" && slices.Contains([]string{b.Name, b.Version}, name)
		byPrefix := len(name) >= minPrefix && strings.HasPrefix(string(b.SHA256), strings.ToLower(name))
		return byName || byPrefix
	})
	if len(matches) == 0 {
		return nil, reason.NotFound.Because("the fleet has no bundle with the SHA-256, name or version %q", reason.Clip(name, 100)).
			Then("upload or register the bundle first")
	}
	return matches, nil
}

func (f *FleetState) bundlesWhere(pick func(Bundle) bool) []Bundle {
	bundles := slices.DeleteFunc(slices.Collect(maps.Values(f.Bundles)), func(b Bundle) bool { return !pick(b) })
	slices.SortFunc(bundles, func(a, b Bundle) int { return cmp.Compare(a.SHA256, b.SHA256) })
	return bundles
}

// ReleaseNamed is one bundle, or all of a version. A recalled one makes way for another build for its board.
func (f *FleetState) ReleaseNamed(name string) (release Release, err error) {
	matches, err := f.BundlesNamed(name)
	if matches = PreferKept(matches); len(matches) > 0 && matches[0].IsDeleted() {
		return nil, matches[0].WhyDeleted()
	}
	bundles := slices.DeleteFunc(slices.Clone(matches), func(b Bundle) bool {
		return f.BundleRecall(b.SHA256) != nil && slices.ContainsFunc(matches, func(other Bundle) bool {
			return other.Version == b.Version && other.Compatible == b.Compatible && f.BundleRecall(other.SHA256) == nil
		})
	})
	for i, b := range bundles {
		clashes := func(other Bundle) bool { return other.Version != name || b.Version != name || other.fits(b.Compatible) }
		if slices.ContainsFunc(bundles[:i], clashes) {
			return nil, reason.BadRequest.Because("%d bundles answer to %q, and they are not one version with a bundle for each board", len(bundles), name).
				Then("name the bundle by its SHA-256")
		}
		release = append(release, b.Artifact)
	}
	return release, err
}

// ForAttempts returns a release as a campaign with so many attempts pins it. With only one, devices stream
// only where an operator asked for that: a stream that fails can cost an attempt, where a download costs none.
func (f *FleetState) ForAttempts(release Release, attempts int) Release {
	release = slices.Clone(release)
	for i, bundle := range release {
		if attempts == 1 && f.Bundles[bundle.SHA256].StreamsUnasked {
			release[i].ManifestHash = ""
		}
	}
	return release
}

// nameOf names a release so that ReleaseNamed finds it again.
func (f *FleetState) nameOf(release Release) string {
	if len(release) > 1 {
		return f.versionOf(release)
	}
	return string(release[0].SHA256)
}

func (f *FleetState) versionOf(release Release) string { return f.Bundles[release[0].SHA256].Version }

// bundleFor returns the release's bundle for a board. For an unknown board it is any.
func (f *FleetState) bundleFor(release Release, compatible string) (bundle statement.Artifact, found bool) {
	for _, artifact := range release {
		if f.Bundles[artifact.SHA256].fits(compatible) {
			return artifact, true
		}
	}
	return bundle, false
}

// mayBeOtherBoard reports whether a device whose compatible is not known may need another board's bundle.
func (f *FleetState) mayBeOtherBoard(d *Device, bundle digest.SHA256) bool {
	board := f.Bundles[bundle].Compatible
	return d.Compatible() == "" && len(f.bundlesWhere(func(b Bundle) bool { return !b.fits(board) && b.mayStandFor(d) })) > 0
}
