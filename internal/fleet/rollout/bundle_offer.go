package rollout

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"pawl/internal/wire/digest"
	"pawl/internal/wire/reason"
	"pawl/internal/wire/statement"
)

// MaxNotesBytes bounds a bundle's release notes.
const MaxNotesBytes = 4 << 10

// plainFormat is the one that RAUC cannot stream.
const plainFormat = "plain"

// Manifest is what a bundle's file says of itself. It is zero if the file was not at hand.
type Manifest struct {
	Format string `json:"format,omitempty"`
	// Encrypted leaves all that follows empty.
	Encrypted  bool          `json:"encrypted,omitzero"`
	Version    string        `json:"version,omitempty"`
	Compatible string        `json:"compatible,omitempty"`
	Hash       digest.SHA256 `json:"hash,omitempty"`
	Signer     string        `json:"signer,omitempty"`
	Casync     bool          `json:"casync,omitzero"`
}

// streamHash is the hash that lets devices stream, where that cannot fail for the bundle's sake.
// RAUC looks for a stream's casync chunks beside its URL, and only an operator knows if they are there.
func (m Manifest) streamHash() digest.SHA256 {
	if m.Format == plainFormat || m.Casync {
		return ""
	}
	return m.Hash
}

// BundleOffer is one upload or registration. What the operator left out is empty.
type BundleOffer struct {
	statement.Artifact
	Name, Version, Compatible, Notes string
	SHA1, MD5                        string
	// Verified and Unchecked are as in Bundle.
	Verified  bool
	Unchecked string
	// URL is empty for an upload.
	URL      string
	Manifest Manifest
	// InBucket is where an upload was put.
	InBucket bool
}

// manifestOf puts the verified manifest before a client's word. With another hash, a stream would install another bundle.
func (o BundleOffer) manifestOf(last Bundle) Manifest {
	if isClaimed := o.URL != "" && o.Manifest.Format != ""; isClaimed && last.Verified {
		return last.Signed
	}
	return o.Manifest
}

// TakeBundle returns the bundle as it is after an offer. user is a campaign or a recall that uses it, or nil.
func (f *FleetState) TakeBundle(offer BundleOffer, user *Campaign, by string, now time.Time) (next Bundle, err error) {
	last, known := f.Bundles[offer.SHA256]
	if next = last; !known {
		next.SHA256, next.AddedBy, next.AddedAt = offer.SHA256, by, now
	} else if err := checkSize(last, offer, user); err != nil {
		return next, err
	}
	if last.IsDeleted() {
		next.AddedBy, next.AddedAt, next.DeletedBy, next.DeletedAt = by, now, "", time.Time{}
	}
	if offer.URL == "" {
		next.InBucket = offer.InBucket
	}
	if offer.Verified {
		next.Signed = offer.Manifest
	}
	read := offer.manifestOf(last)
	if read.Format == plainFormat && offer.ManifestHash == read.Hash {
		offer.ManifestHash = "" // It is true, and of no use.
	}
	rule := labelRule{
		bundle: last.Title(), user: user, mayRepeat: user != nil || last.URL == offer.URL,
		readNow: read.Format != "" && !read.Encrypted, readBefore: last.Format != "" && !last.Encrypted,
	}
	next.Version = rule.choose(label{"version", offer.Version, last.Version, read.Version, read.Version})
	next.Compatible = rule.choose(label{"compatible", offer.Compatible, last.Compatible, read.Compatible, read.Compatible})
	next.ManifestHash = digest.SHA256(rule.choose(label{"manifest hash", string(offer.ManifestHash), string(last.ManifestHash), string(read.Hash), string(read.streamHash())}))
	if offer.ManifestHash != "" || next.ManifestHash != last.ManifestHash {
		next.StreamsUnasked = offer.ManifestHash == "" && next.ManifestHash != ""
	}
	if next.StreamsUnasked && user == nil && mayHoldSecret(offer.URL) {
		next.ManifestHash, next.StreamsUnasked = "", false // RAUC logs the URL of a stream.
	}
	if unlabelled := next.Version == "" || next.Compatible == ""; read.Encrypted && unlabelled && !known {
		return next, reason.BadRequest.Because("the bundle is encrypted, so its version and compatible cannot be read").
			Then("give both, as with --version and --compatible")
	}
	// Only an upload was read by the server itself.
	if read.Format != "" && (offer.URL == "" || last.Format == "") {
		next.Format, next.Encrypted, next.Signer = read.Format, read.Encrypted, read.Signer
	}
	if next.Verified = last.Verified || offer.Verified; next.Verified {
		next.Unchecked, next.Signer = "", cmp.Or(next.Signer, last.Signer)
	} else {
		next.Unchecked = cmp.Or(last.Unchecked, offer.Unchecked)
	}
	next.Size, next.URL, next.Damage = offer.Size, offer.URL, ""
	next.SHA1, next.MD5 = cmp.Or(offer.SHA1, last.SHA1), cmp.Or(offer.MD5, last.MD5)
	next.Name, next.Notes = cmp.Or(offer.Name, last.Name), cmp.Or(offer.Notes, last.Notes)
	return next, rule.refusal
}

func mayHoldSecret(location string) bool {
	address, err := url.Parse(location)
	return err != nil || address.User != nil || address.RawQuery != ""
}

func checkSize(last Bundle, offer BundleOffer, user *Campaign) error {
	switch wasMeasured := last.URL == "" || last.Format != ""; {
	case last.Size == offer.Size:
		return nil
	case wasMeasured && offer.URL != "":
		return reason.BadRequest.Because("the bundle with this SHA-256 has %d bytes, not %d", last.Size, offer.Size).Then("correct the size")
	case user != nil:
		return reason.WrongState.Because("%s uses bundle %s with a size of %d bytes, which cannot change to %d", user.title(), last.Title(), last.Size, offer.Size).
			Then("if the fleet has it wrong, %s and try again", howToEnd(user))
	}
	return nil
}

// label is one thing that campaigns go by: what an operator says, what the fleet has, what the manifest has, and the default.
type label struct{ name, said, stored, inManifest, byDefault string }

// labelRule chooses a bundle's labels, and keeps the first refusal.
type labelRule struct {
	bundle              string
	user                *Campaign
	readNow, readBefore bool
	// mayRepeat lets a label stand that was stored before anybody read the manifest.
	mayRepeat bool
	refusal   error
}

func (r *labelRule) choose(l label) string {
	switch repeated := l.said == l.stored && (r.mayRepeat || !r.readNow); {
	case l.said == "" && r.readNow && r.user == nil:
		return l.byDefault
	case l.said == "" || repeated:
	case r.readNow && l.said != l.inManifest:
		r.refuse(reason.BadRequest.Because("the bundle's manifest has the %s %q, not %q", l.name, l.inManifest, l.said).
			Then("check that this is the right file, and leave out the %s", l.name))
	case r.user != nil:
		r.refuse(reason.WrongState.Because("%s uses bundle %s with the %s %q, which cannot change to %q", r.user.title(), r.bundle, l.name, l.stored, l.said).
			Then("leave out the %s; or, if the fleet has it wrong, %s and try again", l.name, howToEnd(r.user)))
	case r.readBefore && !r.readNow:
		r.refuse(reason.BadRequest.Because("the file of bundle %s was read, and the fleet has the %s %q for it, not %q", r.bundle, l.name, l.stored, l.said).
			Then("leave out the %s, or give the file", l.name))
	default:
		return l.said
	}
	return l.stored
}

func (r *labelRule) refuse(refusal error) { r.refusal = cmp.Or(r.refusal, refusal) }

func howToEnd(user *Campaign) string {
	if user.Kind == KindRecall {
		return "reinstate what " + user.Spec.Name + " recalls"
	}
	return "cancel " + user.Spec.Name
}

// namedBundles lists what a campaign can still install, and what a recall still forbids or falls back to.
func (c *Campaign) namedBundles() (bundles Release) {
	if c.Recall != nil {
		bundles = slices.DeleteFunc(slices.Clone(c.Recall.Bundles), func(a statement.Artifact) bool { return !c.Recall.names(a.SHA256) })
	}
	return append(bundles, c.OfferedBundles()...)
}

// OfferedBundles lists the bundles that a campaign has for devices. A recall's ways back differ by device, and are left out.
func (c *Campaign) OfferedBundles() (bundles Release) {
	if c.State.Ended() {
		return nil
	}
	if c.Recall != nil {
		return c.Recall.Fallback
	}
	for _, install := range c.Installs {
		bundles = append(bundles, install.Bundles...)
	}
	return bundles
}

// CampaignNaming returns the newest campaign or recall that names a bundle and still counts, or nil.
func (f *FleetState) CampaignNaming(bundle digest.SHA256) *Campaign {
	for _, c := range slices.Backward(f.Campaigns) {
		if c.namedBundles().Has(bundle) {
			return c
		}
	}
	return nil
}

// CleanNotes returns release notes as they are kept: with no byte order mark, no space at either end, and lines that end in \n.
func CleanNotes(text string) (string, error) {
	text = strings.TrimSpace(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
	isControl := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }
	switch {
	case len(text) > MaxNotesBytes:
		return "", reason.TooLarge.Because("the release notes have %d bytes, and the limit is %d", len(text), MaxNotesBytes).Then("shorten them, and link to the rest")
	case !utf8.ValidString(text):
		return "", reason.BadRequest.Because("the release notes are not UTF-8").Then("save them as UTF-8")
	case strings.ContainsFunc(text, isControl):
		return "", reason.BadRequest.Because("the release notes have a control character").Then("use plain text, with only line breaks and tabs")
	}
	return text, nil
}
