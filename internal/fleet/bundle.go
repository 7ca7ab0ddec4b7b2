package fleet

import (
	"cmp"
	"time"

	"pawl/internal/rauc/bundlefile"
	"pawl/internal/wire/digest"
	"pawl/internal/wire/statement"
)

// Bundle is a bundle that the fleet can name in an intent.
type Bundle struct {
	statement.Artifact
	Name           string `json:"name,omitempty"`
	Version        string `json:"version,omitempty"`
	Compatible     string `json:"compatible,omitempty"`
	Format         string `json:"format,omitempty" doc:"plain, verity or crypt. It is missing if the file has not been read."`
	Encrypted      bool   `json:"encrypted,omitzero"`
	Signer         string `json:"signer,omitempty" doc:"The subject and fingerprint of each certificate that the signature names."`
	SignerVerified bool   `json:"signer_verified,omitzero" doc:"The signature held against the server's keyring at the upload."`
	Unchecked      string `json:"unchecked,omitempty" doc:"Why a server with a keyring could not check it."`
	Notes          string `json:"notes,omitempty" doc:"The release notes, in plain text."`
	Damage         string `json:"damage,omitempty" doc:"What is wrong with the server's copy. Uploading it again repairs it."`
	HawkbitHashes
	// URL is empty for a bundle that the server itself serves.
	URL       string    `json:"url,omitempty"`
	AddedBy   string    `json:"added_by"`
	AddedAt   time.Time `json:"added_at"`
	InBucket  bool      `json:"in_bucket,omitzero" doc:"The server keeps its copy in a bucket. A deleted bundle has this until the bucket has removed it."`
	DeletedBy string    `json:"deleted_by,omitempty"`
	DeletedAt time.Time `json:"deleted_at,omitzero" doc:"The fleet remembers a deleted bundle, and gives it to no device."`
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

// IsDeleted reports whether the fleet only remembers it.
func (b Bundle) IsDeleted() bool { return !b.DeletedAt.IsZero() }

// FormatText is the format for people, or empty.
func (b Bundle) FormatText() string {
	switch {
	case b.Encrypted:
		return b.Format + ", encrypted"
	case b.NeedsEncrypting():
		return b.Format + ", not encrypted"
	}
	return b.Format
}

// KeyringText is what the server's keyring said of it, for people. It is empty if there was none.
func (b Bundle) KeyringText() string {
	switch {
	case b.SignerVerified:
		return "verified at the upload"
	case b.Unchecked != "":
		return "not checked: " + b.Unchecked
	}
	return ""
}

// NeedsEncrypting reports whether it is a crypt bundle that has not been through rauc encrypt.
func (b Bundle) NeedsEncrypting() bool { return b.Format == string(bundlefile.Crypt) && !b.Encrypted }

// BundleInfo is what an operator says about a bundle.
type BundleInfo struct {
	Name       string `json:"name,omitempty" query:"name" doc:"For people, such as the file's name."`
	Version    string `json:"version,omitempty" query:"version" doc:"The manifest's version, where that cannot be read. A recall finds a factory image's bundle by it."`
	Compatible string `json:"compatible,omitempty" query:"compatible" doc:"The manifest's compatible, where that cannot be read. Campaigns leave out devices that report another."`
	// SHA256 is checked against an upload, if it is given.
	SHA256       digest.SHA256 `json:"sha256,omitempty" query:"sha256"`
	ManifestHash digest.SHA256 `json:"manifest_hash,omitempty" query:"manifest_hash" doc:"Lets RAUC stream a bundle whose manifest cannot be read."`
	Notes        string        `json:"notes,omitempty" query:"notes" doc:"Release notes: up to 4096 bytes of plain text. Without them, a known bundle keeps its own."`
}

// RemoteBundle is a bundle that a CDN or a bucket serves. The server never fetches it.
type RemoteBundle struct {
	BundleInfo
	HawkbitHashes
	URL      string          `json:"url"`
	Size     int64           `json:"size"`
	Manifest *BundleManifest `json:"manifest,omitempty" doc:"What the client has read from a copy of the file."`
}

// BundleManifest is what a bundle's file says of itself.
type BundleManifest struct {
	Format     string        `json:"format" doc:"plain, verity or crypt."`
	Encrypted  bool          `json:"encrypted,omitzero" doc:"Nothing else could be read."`
	Version    string        `json:"version,omitempty"`
	Compatible string        `json:"compatible,omitempty"`
	Hash       digest.SHA256 `json:"hash,omitempty" doc:"The manifest hash that rauc info shows."`
	Signer     string        `json:"signer,omitempty"`
	Casync     bool          `json:"casync,omitzero" doc:"An image is an index of casync chunks."`
}

// ManifestOf puts a reading in the API's terms.
func ManifestOf(read bundlefile.Info) BundleManifest {
	return BundleManifest{
		Format: string(read.Format), Encrypted: read.Encrypted, Version: read.Version, Compatible: read.Compatible,
		Hash: read.ManifestHash, Signer: read.Signer, Casync: read.Casync,
	}
}

// NotesRequest replaces release notes.
type NotesRequest struct {
	Notes *string `json:"notes" doc:"Up to 4096 bytes of plain text. An empty one removes the notes."`
}
