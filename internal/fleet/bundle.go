package fleet

import (
	"cmp"
	"time"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// Bundle is a bundle that the fleet can name in an intent.
type Bundle struct {
	statement.Artifact
	Name       string `json:"name,omitempty"`
	Version    string `json:"version,omitempty"`
	Compatible string `json:"compatible,omitempty"`
	// URL is empty for a bundle that the server itself serves.
	URL     string    `json:"url,omitempty"`
	AddedBy string    `json:"added_by"`
	AddedAt time.Time `json:"added_at"`
	// RecalledBy names the recall that forbids it everywhere, and RecallReason is that one's.
	RecalledBy   string `json:"recalled_by,omitempty"`
	RecallReason string `json:"recall_reason,omitempty"`
}

// BundleRecallRequest says why and how to recall a bundle.
type BundleRecallRequest struct {
	Reason string `json:"reason" doc:"Why it must not run."`
	RecallRequest
}

// Title names a bundle for people, by the most telling thing that is known of it.
func (b Bundle) Title() string { return cmp.Or(b.Version, b.Name, b.SHA256.Short()) }

// BundleInfo is what an operator says about a bundle.
type BundleInfo struct {
	Name       string `json:"name,omitempty" query:"name" doc:"For people, such as the file's name."`
	Version    string `json:"version,omitempty" query:"version" doc:"The manifest's version. A recall finds a factory image's bundle by it."`
	Compatible string `json:"compatible,omitempty" query:"compatible" doc:"The manifest's compatible. Campaigns leave out devices that report another."`
	// SHA256 is checked against an upload, if it is given.
	SHA256       digest.SHA256 `json:"sha256,omitempty" query:"sha256"`
	ManifestHash digest.SHA256 `json:"manifest_hash,omitempty" query:"manifest_hash" doc:"Lets RAUC stream the bundle."`
}

// RemoteBundle is a bundle that a CDN or a bucket serves. The server never fetches it.
type RemoteBundle struct {
	BundleInfo
	URL  string `json:"url"`
	Size int64  `json:"size"`
}
